-- The primitives that change a component's properties. See `change/primitives.lua`.
local ops = require('ops')
local patches = require('tree/patches')
local properties = require('tree/properties')
local run = require('change/run')
local stamps = require('tree/stamps')

local property_ops = {}

function property_ops.set(op)
  local id, changes = op[ID], op[DATA]
  local path, refusal = run.admit_existing(id)
  if not path then return nil, refusal end
  local types, birth = run.types_of(op), run.birth_of(id)
  local made, before, after, count = { false, false, false }, { birth, false }, { birth, false }, 0
  for number = 1, #changes / 3 do
    local name, new = changes[3 * number - 2], changes[3 * number]
    local old = properties.swap(id, name, new)
    if run.guards ~= NONE and run.is_left_out('set', op, number, old) then
      properties.swap(id, name, old)
    else
      local stamp = run.is_recorded and (op[AFTER] and op[AFTER][number + 1] or '') or run.mark
      count = count + 1
      made[3 * count - 2], made[3 * count - 1], made[3 * count] = name, old, new
      before[count + 1], after[count + 1] = stamps.swap(id, name, nil, stamp, new), stamp
    end
  end
  if count == 0 then return nil end
  local applied = ops.new('set', id, path, made)
  applied[BEFORE], applied[AFTER], applied[TYPES] = before, after, types
  return applied
end

-- A hosted tree takes whole values. So in a patch's place, its host is given the changes of a set,
-- {name, old, new, ...}, as the op's SEEN. This begins them.
local function old_values(id, edits)
  local changes, noted = {}, {}
  local function note(name)
    if not name or noted[name] then return end
    local count = #changes
    noted[name], changes[count + 1], changes[count + 2] = true, name, properties.get(id, name)
    changes[count + 3] = ''
  end
  for _, edit in ipairs(edits) do
    note(edit[ACTION] ~= 'test' and edit[STEPS][1])
    note(edit[ACTION] == 'move' and edit[FROM][1])
  end
  return changes
end

function property_ops.patch(op)
  local id = op[ID]
  local path, refusal = run.admit_existing(id)
  if not path then return nil, refusal end
  local types, birth, whole =
    run.types_of(op), run.birth_of(id), app.hosted and old_values(id, op[DATA]) or false
  local made, asked, surprises
  if run.is_recorded then
    made, surprises = patches.apply_recorded(id, op[DATA])
  else
    made, asked = patches.apply_new(id, op[DATA], run.is_capped)
    if not made then return nil, asked end
  end
  local cells = patches.cells_of(run.is_recorded and op[DATA] or made, asked)
  if run.is_left_out('patch', op, cells, made, asked, surprises, whole) then
    patches.apply_recorded(id, ops.invert_edits(made))
    return nil
  end
  local before, after = {}, {}
  for _, cell in ipairs(surprises and patches.cells_of(made) or cells) do
    after[cell.key] = run.is_recorded and op[AFTER][2][cell.key] or run.mark
    before[cell.key] = stamps.swap(id, cell.name, cell.part, after[cell.key], cell.value)
  end
  for i = 1, whole and #whole or 0, 3 do
    whole[i + 2] = properties.get(id, whole[i])
    stamps.follow_patch(id, unpack(whole, i, i + 2))
  end
  local applied = ops.new('patch', id, path, made)
  applied[SEEN], applied[TYPES] = whole, types
  applied[BEFORE], applied[AFTER] = { birth, before }, { birth, after }
  return applied
end

return property_ops
