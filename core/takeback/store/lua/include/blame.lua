-- Who made the change that a refusal names, where the journal knows.
--#include lookup

local function blame(refusal, name, found)
  local id, limit = refusal.componentId, last_entry

  local function explains(op)
    local kind, data = op[KIND], op[DATA]
    if name == '"items"' then
      return op[PARENT] == id or kind == 'move' and data[#data - 1] == id
    elseif kind == 'set' then
      for i = 1, op[ID] == id and #data or 0, 3 do
        if data[i] == name then return true, op[SEEN] and op[SEEN][(i + 2) / 3] or data[i + 2] end
      end
    elseif kind == 'move' then
      return op[ID] == id and (name == '"parentId"' or name == '"index"')
    elseif kind ~= 'bare' and not found then
      for node = 1, #data, 3 do
        if data[node] == id then return true end
      end
    end
    return false
  end

  for _ = 1, 50 do
    limit = math.max(seek('c' .. id, limit) or 0, seek('w' .. id, limit) or 0)
    if limit == 0 then return end
    local header, body = read_entry(limit)
    local ops = header[CHANGED] and decode_ops(body) or {}
    for i = #ops, 1, -1 do
      local explained, written = explains(ops[i])
      if explained then
        -- Another value than the one last written: a person changed it in a hosted tree.
        if written and written ~= found then return end
        refusal.changedBy, refusal.changedIn = header[WRITER], header[HEAD][TX_ID]
        return
      end
    end
    limit = limit - 1
  end
end
