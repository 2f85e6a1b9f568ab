-- Ops and transactions as they are stored; `prelude/layout.lua` has their places.
--
-- A transaction is its packed head, followed by its body: one packed list of ops for each call
-- that added some.

local ops = {}

local DEFAULT_TYPES = { '"ntype"', '"className"' }
local INVERSE_ACTION = { add = 'remove', remove = 'add', replace = 'replace' }

-- An op with all of its places, which a list must have to be packed as one.
function ops.new(kind, id, path, data)
  local no = false
  return { kind, id, path, data, no, no, no, no, no, no, no, no, no, no, no }
end

function ops.invert_edits(edits)
  local inverses = {}
  for i = #edits, 1, -1 do
    local edit = edits[i]
    inverses[#inverses + 1] =
      { INVERSE_ACTION[edit[ACTION]], edit[STEPS], edit[NEW], edit[OLD], edit[FOLLOWER] }
  end
  return inverses
end

local function swap_values(changes)
  local swapped = { false, false, false }
  for i = 1, #changes, 3 do
    swapped[i], swapped[i + 1], swapped[i + 2] = changes[i], changes[i + 2], changes[i + 1]
  end
  return swapped
end

function ops.invert(op)
  local kind, data = op[KIND], op[DATA]
  local inverse = ops.new(kind, op[ID], op[PATH], data)
  inverse[BEFORE], inverse[AFTER] = op[AFTER] or false, op[BEFORE] or false
  inverse[SEEN], inverse[TYPES] = op[SEEN] or false, op[TYPES] or false
  if kind == 'set' then
    inverse[DATA] = swap_values(data)
  elseif kind == 'patch' then
    inverse[DATA] = ops.invert_edits(data)
  elseif kind == 'move' then
    inverse[PATH], inverse[OLD_PATH], inverse[PARENT] = data, op[PATH], data[#data - 1]
    inverse[INDEX], inverse[OLD_INDEX] = op[OLD_INDEX], op[INDEX]
    inverse[SLOT], inverse[OLD_SLOT] = op[OLD_SLOT] or false, op[SLOT] or false
  else
    inverse[KIND], inverse[TOKEN] = kind == 'insert' and 'remove' or 'insert', op[TOKEN] or false
    inverse[PARENT], inverse[SLOT], inverse[INDEX] = op[PARENT], op[SLOT] or false, op[INDEX]
  end
  return inverse
end

-- Add to `inverses` the ops that take a transaction back. They never take back what a redo only
-- gave back to others.
function ops.take_back(forward, inverses)
  local count = #inverses
  for i = 1, #forward do
    local op = forward[#forward + 1 - i]
    inverses[count + i] = ops.invert(op[MEANT] or op)
  end
  return inverses
end

function ops.split_transaction(record)
  local offset, head = cmsgpack.unpack_one(record, 0)
  return head, offset == -1 and '' or sub(record, offset + 1)
end

function ops.head_of(record)
  return select(2, cmsgpack.unpack_one(record, 0))
end

-- Set a late place of a head, which must have no gap before it.
function ops.set_field(head, place, value)
  for i = #head + 1, value and place - 1 or 0 do
    head[i] = false
  end
  if value or #head >= place then head[place] = value or false end
end

function ops.decode(body)
  if body == '' then return {} end
  local offset, all = cmsgpack.unpack_one(body, 0)
  while offset ~= -1 do
    local more
    offset, more = cmsgpack.unpack_one(body, offset)
    for i = 1, #more do
      all[#all + 1] = more[i]
    end
  end
  return all
end

-- How many components an applied op is about.
function ops.size_of(op)
  return (op[KIND] == 'insert' or op[KIND] == 'remove') and #op[DATA] / 3 or 1
end

function ops.are_bare(list)
  return list[1] ~= nil and list[1][KIND] == 'bare'
end

-- The ids that ops touch, each once. A container's children are part of it, so its id is there when
-- they come, go or move.
function ops.components_of(list)
  if #list == 1 and list[1][KIND] == 'set' then return { list[1][ID] } end -- the usual write
  local ids, count, noted = {}, 0, { [''] = true }
  local function note(id)
    if noted[id] then return end
    count = count + 1
    noted[id], ids[count] = true, id
  end
  for _, op in ipairs(list) do
    local kind, data = op[KIND], op[DATA]
    if kind ~= 'bare' then note(op[ID]) end
    if kind == 'move' then
      note(op[PARENT])
      note(data[#data - 1])
    elseif kind == 'insert' or kind == 'remove' then
      note(op[PARENT])
      for node = 4, #data, 3 do
        note(data[node])
      end
    end
  end
  return ids
end

local MOST_NAMES = 100 -- more than a label has room for

local function outline_data(op)
  local kind, data, brief = op[KIND], op[DATA], {}
  if kind == 'set' then
    for i = 1, math.min(#data, 3 * MOST_NAMES), 3 do
      brief[i], brief[i + 1], brief[i + 2] = data[i], '', ''
    end
  elseif kind == 'patch' then
    for i = 1, math.min(#data, MOST_NAMES) do
      brief[i] = { data[i][ACTION], data[i][STEPS], '', '' }
    end
  elseif kind == 'move' then
    brief = { data[#data - 1], op[ID] }
  else
    brief = { data[1], 0, ops.type_lines(data[3]) }
  end
  return brief
end

-- The names of the properties that say what type a component is.
function ops.type_names()
  return app.types or DEFAULT_TYPES
end

local known_names, line_starts -- kept from call to call, since every set needs them

function ops.type_lines(lines)
  if known_names ~= ops.type_names() then
    known_names, line_starts = ops.type_names(), {}
    for i, name in ipairs(known_names) do
      line_starts[i] = '\n' .. name .. ':'
    end
  end
  local types = ''
  for i = 1, #line_starts do
    local from = find(lines, line_starts[i], 1, true)
    if from then types = types .. match(lines, '\n[^\n]*', from) end
  end
  return types
end

-- Ops without their values: enough to word their labels.
function ops.outline(list)
  local outlines = {}
  for i = 1, math.min(#list, limits.max_ops_per_transaction) do
    local op = list[i]
    if op[KIND] == 'bare' then
      outlines[i] = { 'bare', op[2], '' }
    else
      outlines[i] = ops.new(op[KIND], op[ID], {}, outline_data(op))
      outlines[i][PARENT] = op[PARENT] or false
    end
  end
  return outlines
end

return ops
