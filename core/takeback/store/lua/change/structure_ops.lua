-- The primitives that insert, remove and move components. See `change/primitives.lua`.
local admission = require('change/admission')
local budget = require('change/budget')
local entries = require('tree/entries')
local journal = require('journal/journal')
local obstacles = require('change/obstacles')
local ops = require('ops')
local placing = require('change/placing')
local positions = require('tree/positions')
local properties = require('tree/properties')
local run = require('change/run')
local stamps = require('tree/stamps')
local structure = require('tree/structure')

local structure_ops = {}

local function extended(path, id)
  local longer = { unpack(path) }
  longer[#longer + 1] = id
  return longer
end

local function serial()
  return positions.serial(journal.next(), obstacles.op_index)
end

function structure_ops.insert(op)
  local nodes, parent = op[DATA], op[PARENT]
  local built = run.is_recorded and op[SEEN] or nodes
  local ids = structure.ids_of(built)
  local parent_path, refusal = run.admit_parent(parent, ids[1])
  if not parent_path then return nil, refusal end
  structure.tree.load(ids)
  for _, id in ipairs(ids) do
    if structure.tree.parent_of(id) then return run.impossible('duplicate-id', id) end
  end
  refusal = admission.check_ids(ids)
  if refusal then return nil, refusal end
  if #parent_path + 1 + structure.height_of(built) > limits.max_tree_depth then
    return nil, { reason = 'max-tree-depth' }
  end
  if app.shape and parent ~= '' then
    local has_room, no_room = placing.admit(op, run.is_recorded)
    if not has_room then return nil, no_room end
  end
  if run.is_left_out('insert', op) then return nil end

  local slot = op[SLOT] or ''
  local had = run.is_recorded and (op[AFTER] or { false, '', NONE, NONE })
    or { false, run.mark, NONE, NONE }
  local parent_birth = run.birth_of(parent)
  local position =
    structure.position_for(parent, slot, op[INDEX], had[1] == parent_birth and had[4][1], serial())
  local index =
    structure.add_subtree(built, #had[4] == #ids and had[4] or NONE, parent_path, slot, position)
  stamps.give(ids, had[2], had[3])
  stamps.note_children(parent, slot)
  for i = 1, request.facts and #ids or 0 do
    request.facts.imagined[ids[i]] = true
  end
  local applied = ops.new('insert', ids[1], extended(parent_path, ids[1]), nodes)
  applied[PARENT], applied[SLOT], applied[INDEX] = parent, op[SLOT] or false, index
  applied[APPENDED], applied[TOKEN] = op[APPENDED] or false, op[TOKEN] or false
  applied[AFTER] = { parent_birth, had[2], had[3], #had[4] > 1 and had[4] or { position } }
  return applied
end

function structure_ops.remove(op)
  local id = op[ID]
  -- An archive may remove a placeholder that this app does not have.
  if
    app.isFlat
    and not run.is_recorded
    and entries.is_entry(id)
    and not structure.tree.parent_of(id)
  then
    return nil
  end
  local path, refusal = run.admit_existing(id, true)
  if not path then return nil, refusal end
  if structure.tree.is_root(id) then return nil, { reason = 'no-parent', componentId = id } end
  local nodes, places = budget.read_subtree(id)
  if not nodes then return nil, places end
  local ids, parent, slot = structure.ids_of(nodes), structure.tree.place_of(id)
  -- A person may have dragged a held component in, which no stored path shows.
  refusal = app.hosted and admission.check_ids(ids)
  if refusal then return nil, refusal end
  -- Earlier ops of a rehearsal have side effects that only the target knows. The real step checks.
  local is_foreseen = request.mode == 'rehearse' or request.mode == 'commit'
  local compares_values = not is_foreseen
    or request.dry
    or request.judgesAll
    or not properties.hash.earlier
  if run.is_left_out('remove', op, nodes, compares_values) then return nil end

  local birth, others = stamps.take(ids)
  stamps.note_children(parent, slot)
  local applied = ops.new('remove', id, path, nodes)
  applied[PARENT], applied[SLOT], applied[TOKEN] = parent, slot ~= '' and slot, op[TOKEN] or false
  applied[INDEX] = structure.delete_subtree(ids)
  applied[BEFORE] = { run.birth_of(parent), birth, others, places }
  return applied
end

-- How many levels are beneath a component, or nil if it does not fit under `parent_path`.
local function height_to_fit(id, parent_path)
  local height, most = structure.tree.height_of(id), limits.max_tree_depth - #parent_path - 1
  if height > most then
    height = structure.height_of(structure.subtree(id, function()
      return ''
    end))
  end
  return height <= most and height or nil
end

function structure_ops.move(op)
  local id, parent = op[ID], op[PARENT]
  local old_path, refusal = run.admit_existing(id, true)
  if not old_path then return nil, refusal end
  local parent_path
  parent_path, refusal = run.admit_parent(parent, id)
  if not parent_path then return nil, refusal end
  if #old_path == 1 then return nil, { reason = 'no-parent', componentId = id } end
  if run.is_left_out('move', op) then return nil end
  if parent_path[#old_path] == id then
    if not run.is_recorded then return nil, { reason = 'own-ancestor', componentId = id } end
    local inner = parent_path[#old_path + 1] or id
    return obstacles.note(
      'cycle',
      inner,
      '"parentId"',
      (stamps.of(stamps.record_of(inner), stamps.PLACE))
    )
  end
  local height = height_to_fit(id, parent_path)
  if not height then return nil, { reason = 'max-tree-depth' } end
  if app.shape then
    local has_room, no_room = placing.admit(op, run.is_recorded)
    if not has_room then return nil, no_room end
  end

  local slot = op[SLOT] or ''
  local had = run.is_recorded and (op[AFTER] or { false, '' }) or { false, run.mark }
  local old_parent, old_slot, old_position = structure.tree.place_of(id)
  local old_index, parent_birth = structure.detach(id), run.birth_of(parent)
  local position =
    structure.position_for(parent, slot, op[INDEX], had[3] == parent_birth and had[4], serial())
  local index = structure.attach(id, height, parent_path, slot, position)
  local old_mark = stamps.swap(id, stamps.PLACE, nil, had[2], parent)
  stamps.note_children(old_parent, old_slot)
  stamps.note_children(parent, slot)
  local list = app.hosted and structure.tree.siblings(parent, slot)
  local neighbours = list and { list:at(index - 1) or '', list:at(index + 1) or '' } or false
  local applied, birth = ops.new('move', id, extended(parent_path, id), old_path), run.birth_of(id)
  applied[PARENT], applied[SLOT], applied[INDEX] = parent, op[SLOT] or false, index
  applied[OLD_SLOT], applied[OLD_INDEX] = old_slot ~= '' and old_slot, old_index
  applied[SEEN], applied[APPENDED], applied[TYPES] =
    neighbours, op[APPENDED] or false, run.types_of(op)
  applied[BEFORE] = { birth, old_mark, run.birth_of(old_parent), old_position }
  applied[AFTER] = { birth, had[2], parent_birth, position }
  return applied
end

-- In a flat document, a component that arrives takes the place of the entry that stood for it.
-- Returns that entry's removal as an applied op, if there is one; or nil and a refusal.
function structure_ops.remove_placeholder(op)
  local parent = (op[KIND] == 'insert' or op[KIND] == 'move') and op[PARENT]
  local entry = parent
    and structure.tree.parent_of(parent)
    and placing.placeholder_for(op[ID], parent, op[SLOT])
  if not entry then return nil end
  local removal, refusal = structure_ops.remove({ 'remove', entry })
  if removal then
    op[SLOT], op[INDEX], op[APPENDED] = removal[SLOT], op[INDEX] or removal[INDEX], false
  end
  return removal, refusal
end

return structure_ops
