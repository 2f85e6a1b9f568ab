-- Who made a change that no stamp tells of: the removal of a component, or a write from before
-- there were stamps. The journal may know.
local journal = require('journal/journal')
local lookup = require('journal/lookup')
local ops = require('ops')
local stamps = require('tree/stamps')

-- What one call may spend on it.
local MOST_ENTRIES, MOST_BYTES = 100, 4 * 2 ^ 20

local entries_read, bytes_read
on_call(function()
  entries_read, bytes_read = 0, 0
end)

-- Whether `op` made the change, and for a set the value that it left.
local function explains(op, id, name, found)
  local kind, data = op[KIND], op[DATA]
  if name and not stamps.is_property(name) then -- a cell of children
    return op[PARENT] == id or kind == 'move' and data[#data - 1] == id
  elseif kind == 'set' then
    for i = 1, op[ID] == id and #data or 0, 3 do
      if data[i] == name then return true, op[SEEN] and op[SEEN][(i + 2) / 3] or data[i + 2] end
    end
  elseif kind == 'move' then
    return op[ID] == id and (name == '"parentId"' or name == '"index"')
  elseif (kind == 'insert' or kind == 'remove') and not found then
    for node = 1, #data, 3 do
      if data[node] == id then return true end
    end
  end
  return false
end

-- The writer and the transaction's id, or nil.
return function(id, name, found)
  local number = journal.last
  while entries_read < MOST_ENTRIES and bytes_read < MOST_BYTES do
    number = math.max(lookup.seek('c' .. id, number) or 0, lookup.seek('w' .. id, number) or 0)
    if number == 0 then return nil end
    local header, body = lookup.read(number)
    entries_read, bytes_read = entries_read + 1, bytes_read + #body
    local made = header[CHANGED] and ops.decode(body) or NONE
    for i = #made, 1, -1 do
      local explained, written = explains(made[i], id, name, found)
      if explained then
        -- With a stamp, or with another value than was written, it was a person in a hosted tree.
        local is_stamped = name and (made[i][BEFORE] or made[i][AFTER])
        if is_stamped or written and written ~= found then return nil end
        return header[WRITER], header[HEAD][TX_ID]
      end
    end
    number = number - 1
  end
  return nil
end
