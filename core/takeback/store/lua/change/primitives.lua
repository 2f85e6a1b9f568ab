-- The one way into a tree. Each primitive finds its component's live path, passes admission, lets
-- the guards look, and changes the cached tree and its stamps. It returns the op as it was applied,
-- with everything that its inverse needs; or nil if it was left out, and then perhaps a refusal.
--
-- A new op stamps what it writes with the call's mark. A recorded one, from a stack or the journal,
-- puts back the stamps that are its AFTER. Those, and its BEFORE, are:
--   set      {the component's birth, a stamp for each property}
--   patch    {its birth, the stamps by cell}
--   move     {its birth, the mark of its place, the parent's birth, its position}
--   subtree  {the parent's birth, the root's birth, other stamps by id, the nodes' positions}, on
--            the side where the subtree is in the tree
local admission = require('change/admission')
local blame = require('change/blame')
local budget = require('change/budget')
local entries = require('tree/entries')
local journal = require('journal/journal')
local obstacles = require('change/obstacles')
local ops = require('ops')
local patches = require('tree/patches')
local placing = require('change/placing')
local positions = require('tree/positions')
local properties = require('tree/properties')
local stamps = require('tree/stamps')
local structure = require('tree/structure')

local primitives = {}
-- From the call's plan; see `change/change.lua`.
local guards, is_recorded, is_capped, own_mark

-- Ask each guard. Returns whether to leave this change out.
local function is_left_out(kind, ...)
  local met = obstacles.met
  for i = 1, #guards do
    if guards[i][kind] then guards[i][kind](...) end
  end
  return request.skip and obstacles.met > met
end

-- For a new op this refuses the call. For a recorded one it is an obstacle among others.
local function impossible(cause, id)
  if is_recorded then return obstacles.note(cause, id) end
  if request.skipMissing and cause == 'unresolvable-target' then return nil end
  local writer, tx_id = blame(id)
  return nil, {reason = cause, componentId = id, changedBy = writer, changedIn = tx_id}
end

local function birth_of(id)
  return id ~= '' and stamps.record_of(id)[BORN] or ''
end

local function extended(path, id)
  local longer = {unpack(path)}
  longer[#longer + 1] = id
  return longer
end

local function serial()
  return positions.serial(journal.next(), obstacles.op_index)
end

-- In a hosted tree, a write may change other components too, such as those that are bound to it.
local function admit_reached(id)
  for _, path in ipairs(request.facts.reaches[id] or NONE) do
    local refusal = request.subtree and admission.check_scope(path, #path, id) or admission.check_subtree(path)
    if refusal then return refusal end
  end
end

-- `leaves` says that the component leaves its parent.
local function admit_existing(id, leaves)
  local path = structure.path_to(id)
  if not path then return impossible('unresolvable-target', id) end
  local refusal = request.subtree and admission.check_scope(path, leaves and #path - 1 or #path, id)
    or admission.check_subtree(path)
  if not refusal and request.facts and request.facts.reaches then refusal = admit_reached(id) end
  if refusal then return nil, refusal end
  return path
end

local function admit_parent(id, child)
  local path = structure.path_to(id)
  if not path then return impossible('unresolvable-target', id) end
  local refusal = request.subtree and admission.check_scope(path, #path, child) or admission.check_ids(path)
  if refusal then return nil, refusal end
  return path
end

-- The type of the component that an op is about to change, which a guard may want to look at.
local function types_of(op)
  if is_recorded then return op[TYPES] or false end
  if guards ~= NONE then is_left_out('target', op) end
  return properties.types(op[ID])
end

function primitives.set(op)
  local id, changes = op[ID], op[DATA]
  local path, refusal = admit_existing(id)
  if not path then return nil, refusal end
  local types, birth = types_of(op), birth_of(id)
  local made, before, after, count = {false, false, false}, {birth, false}, {birth, false}, 0
  for number = 1, #changes / 3 do
    local name, new = changes[3 * number - 2], changes[3 * number]
    local old = properties.swap(id, name, new)
    if guards ~= NONE and is_left_out('set', op, number, old) then
      properties.swap(id, name, old)
    else
      local stamp = is_recorded and (op[AFTER] and op[AFTER][number + 1] or '') or own_mark
      count = count + 1
      made[3 * count - 2], made[3 * count - 1], made[3 * count] = name, old, new
      before[count + 1], after[count + 1] = stamps.swap(id, name, nil, stamp, new), stamp
    end
  end
  if count == 0 then return nil end
  return {'set', id, path, made, false, false, false, false, false, before, after, false, false, false, types}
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

function primitives.patch(op)
  local id = op[ID]
  local path, refusal = admit_existing(id)
  if not path then return nil, refusal end
  local types, birth, whole = types_of(op), birth_of(id), app.hosted and old_values(id, op[DATA]) or false
  local made, asked, surprise
  if is_recorded then
    made, surprise = patches.apply_recorded(id, op[DATA])
  else
    made, asked = patches.apply_new(id, op[DATA], is_capped)
    if not made then return nil, asked end
  end
  local cells = patches.cells_of(is_recorded and op[DATA] or made, asked)
  if is_left_out('patch', op, cells, made, asked, surprise) then
    patches.apply_recorded(id, ops.invert_edits(made))
    return nil
  end
  local before, after = {}, {}
  for _, cell in ipairs(surprise and patches.cells_of(made) or cells) do
    after[cell.key] = is_recorded and op[AFTER][2][cell.key] or own_mark
    before[cell.key] = stamps.swap(id, cell.name, cell.part, after[cell.key], cell.value)
  end
  for i = 1, whole and #whole or 0, 3 do
    whole[i + 2] = properties.get(id, whole[i])
    stamps.follow_patch(id, unpack(whole, i, i + 2))
  end
  return {'patch', id, path, made, whole, false, false, false, false,
    {birth, before}, {birth, after}, false, false, false, types}
end

function primitives.insert(op)
  local nodes, parent = op[DATA], op[PARENT]
  local built = is_recorded and op[SEEN] or nodes
  local ids = structure.ids_of(built)
  local parent_path, refusal = admit_parent(parent, ids[1])
  if not parent_path then return nil, refusal end
  structure.tree.load(ids)
  for _, id in ipairs(ids) do
    if structure.tree.parent_of(id) then return impossible('duplicate-id', id) end
  end
  refusal = admission.check_ids(ids)
  if refusal then return nil, refusal end
  if #parent_path + 1 + structure.height_of(built) > limits.max_tree_depth then
    return nil, {reason = 'max-tree-depth'}
  end
  if app.shape and parent ~= '' then
    local has_room, no_room = placing.admit(op, is_recorded)
    if not has_room then return nil, no_room end
  end
  if is_left_out('insert', op) then return nil end

  local slot = op[SLOT] or ''
  local had = is_recorded and (op[AFTER] or {false, '', NONE, NONE}) or {false, own_mark, NONE, NONE}
  local parent_birth = birth_of(parent)
  local position = structure.position_for(parent, slot, op[INDEX], had[1] == parent_birth and had[4][1], serial())
  local index = structure.add_subtree(built, #had[4] == #ids and had[4] or NONE, parent_path, slot, position)
  stamps.give(ids, had[2], had[3])
  stamps.note_children(parent)
  for i = 1, request.facts and #ids or 0 do request.facts.imagined[ids[i]] = true end
  return {'insert', ids[1], extended(parent_path, ids[1]), nodes, false, parent, index, op[APPENDED] or false,
    op[TOKEN] or false, false, {parent_birth, had[2], had[3], #had[4] > 1 and had[4] or {position}}, op[SLOT]}
end

function primitives.remove(op)
  local id = op[ID]
  -- An archive may remove a placeholder that this app does not have.
  if app.isFlat and not is_recorded and entries.is_entry(id) and not structure.tree.parent_of(id) then return nil end
  local path, refusal = admit_existing(id, true)
  if not path then return nil, refusal end
  if structure.tree.is_root(id) then return nil, {reason = 'no-parent', componentId = id} end
  local nodes, places = budget.read_subtree(id)
  if not nodes then return nil, places end
  local ids, parent, slot = structure.ids_of(nodes), structure.tree.place_of(id)
  -- A person may have dragged a held component in, which no stored path shows.
  refusal = app.hosted and admission.check_ids(ids)
  if refusal then return nil, refusal end
  -- Earlier ops of a rehearsal have side effects that only the target knows. The real step checks.
  local is_foreseen = request.mode == 'rehearse' or request.mode == 'commit'
  local compares_values = not is_foreseen or request.dry or request.judgesAll or not properties.hash.earlier
  if is_left_out('remove', op, nodes, compares_values) then return nil end

  local birth, others = stamps.take(ids)
  stamps.note_children(parent)
  return {'remove', id, path, nodes, false, parent, structure.delete_subtree(ids), false, op[TOKEN] or false,
    {birth_of(parent), birth, others, places}, false, slot ~= '' and slot or nil}
end

-- How many levels are beneath a component, or nil if it does not fit under `parent_path`.
local function height_to_fit(id, parent_path)
  local height, most = structure.tree.height_of(id), limits.max_tree_depth - #parent_path - 1
  if height > most then height = structure.height_of(structure.subtree(id, function() return '' end)) end
  return height <= most and height or nil
end

function primitives.move(op)
  local id, parent = op[ID], op[PARENT]
  local old_path, refusal = admit_existing(id, true)
  if not old_path then return nil, refusal end
  local parent_path
  parent_path, refusal = admit_parent(parent, id)
  if not parent_path then return nil, refusal end
  if #old_path == 1 then return nil, {reason = 'no-parent', componentId = id} end
  if is_left_out('move', op) then return nil end
  if parent_path[#old_path] == id then
    if not is_recorded then return nil, {reason = 'own-ancestor', componentId = id} end
    local inner = parent_path[#old_path + 1] or id
    return obstacles.note('cycle', inner, '"parentId"', (stamps.of(stamps.record_of(inner), stamps.PLACE)))
  end
  local height = height_to_fit(id, parent_path)
  if not height then return nil, {reason = 'max-tree-depth'} end
  if app.shape then
    local has_room, no_room = placing.admit(op, is_recorded)
    if not has_room then return nil, no_room end
  end

  local slot = op[SLOT] or ''
  local had = is_recorded and (op[AFTER] or {false, ''}) or {false, own_mark}
  local old_parent, old_slot, old_position = structure.tree.place_of(id)
  local old_index, parent_birth = structure.detach(id), birth_of(parent)
  local position = structure.position_for(parent, slot, op[INDEX], had[3] == parent_birth and had[4], serial())
  local index = structure.attach(id, height, parent_path, slot, position)
  local old_mark = stamps.swap(id, stamps.PLACE, nil, had[2], parent)
  stamps.note_children(old_parent)
  stamps.note_children(parent)
  local list = app.hosted and structure.tree.siblings(parent, slot)
  local neighbours = list and {list:at(index - 1) or '', list:at(index + 1) or ''} or false
  return {'move', id, extended(parent_path, id), old_path, neighbours, parent, index, op[APPENDED] or false,
    old_index, {birth_of(id), old_mark, birth_of(old_parent), old_position},
    {birth_of(id), had[2], parent_birth, position}, op[SLOT] or false, old_slot ~= '' and old_slot, false, types_of(op)}
end

-- In a flat document, a component that arrives takes the place of the entry that stood for it.
-- Returns that entry's removal as an applied op, if there is one; or nil and a refusal.
local function remove_placeholder(op)
  local parent = (op[KIND] == 'insert' or op[KIND] == 'move') and op[PARENT]
  local entry = parent and structure.tree.parent_of(parent) and placing.placeholder_for(op[ID], parent, op[SLOT])
  if not entry then return nil end
  local removal, refusal = primitives.remove({'remove', entry})
  if removal then op[SLOT], op[INDEX], op[APPENDED] = removal[SLOT], op[INDEX] or removal[INDEX], false end
  return removal, refusal
end

-- A method call on a hosted tree: admitted like a write, and never recorded.
function primitives.method(op)
  local path, refusal = admit_existing(op[ID])
  return path and {'method', op[ID], path, op[DATA]}, refusal
end

local function load_ahead(list)
  local ids = {}
  for i = 1, #list do ids[i] = list[i][ID] end
  structure.tree.load(ids)
  properties.hash:load(ids)
  stamps.load(ids)
  admission.load(ids)
end

-- Apply `list` to the cached tree. Returns the applied ops, how many components they change, and
-- the indexes of the ops that were left out; or nil and a refusal.
return function(list, plan, mark)
  guards, is_recorded, is_capped, own_mark = plan.guards, plan.is_recorded, plan.is_capped, mark
  local too_much = budget.begin(plan, list)
  if too_much then return nil, too_much end
  if #list > 2 then load_ahead(list) end
  local applied, left_out, offset = {}, {}, request.offset or 0
  for i = 1, #list do
    obstacles.op_index = offset + i - 1
    local op, refusal
    if app.isFlat and not (is_recorded or request.planned) then
      op, refusal = remove_placeholder(list[i])
      applied[#applied + 1] = op
    end
    if not refusal then op, refusal = primitives[list[i][KIND]](list[i]) end
    if op and is_capped then refusal = budget.spend_on_reverse(op) end
    if refusal then
      refusal.opIndex = obstacles.asked_index()
      return nil, not refusal.redirect and obstacles.refusal() or refusal
    end
    if op then applied[#applied + 1] = op else left_out[#left_out + 1] = obstacles.op_index end
  end
  local refusal = app.shape and placing.check_room(is_recorded) or obstacles.refusal()
  if refusal then return nil, refusal end
  return applied, budget.components, left_out
end
