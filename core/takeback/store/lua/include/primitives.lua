-- The one way into a tree. Each primitive finds its component's live path, passes admission, and,
-- if `checked`, confirms that it finds what it expects. It returns the op as it was applied, with
-- everything that its inverse needs, or nil and a refusal.
--#include admission
--#include blame
--#include properties
--#include structure

local MAX_QUOTED_BYTES = 2000 -- a refusal is kept as a receipt, so it stays small
local primitives = {}
-- In a replay: archived id → id in this tree, for those that differ.
local renamed, minted
-- In a rehearsal on a hosted tree: components not built yet, whose properties are not all known.
local imagined
on_call(function() renamed, minted, imagined = request.idMap, 0, {} end)

local function unresolvable(id)
  return nil, {reason = 'unresolvable-target', componentId = id}
end

local function changed_since(id, name, expected, found)
  return {reason = 'changed-since', componentId = id, property = name, expected = expected,
    found = found}
end

local function resolve(id)
  return renamed and renamed[id] or id
end

local function ids_of(nodes)
  local ids = {}
  for i = 1, #nodes, 3 do ids[#ids + 1] = nodes[i] end
  return ids
end

local function extended(path, id)
  local longer = {unpack(path)}
  longer[#longer + 1] = id
  return longer
end

local function compare_properties(id, expected_lines, found_lines)
  local expected_names, expected = split_properties(expected_lines)
  local found_names, found = split_properties(found_lines)
  -- A hosted tree may have more properties than it shows in a subtree.
  local unlisted = facts and facts.unlisted[id] or {}
  for _, names in ipairs({expected_names, found_names}) do
    for _, name in ipairs(names) do
      local before, after = expected[name] or '', found[name] or ''
      if not same_value(before, after) and not (before == '' and unlisted[name]) then
        return changed_since(id, name, before, after)
      end
    end
  end
  return nil
end

local function compare_subtrees(expected, found)
  local latest = {}
  for i = 1, math.max(#expected, #found), 3 do
    local id, depth = found[i], found[i + 1]
    if expected[i] ~= id or expected[i + 1] ~= depth then
      return changed_since(latest[math.max(depth or 0, expected[i + 1] or 0) - 1], '"items"')
    end
    latest[depth] = id
    local refusal = expected[i + 2] ~= found[i + 2]
      and compare_properties(id, expected[i + 2], found[i + 2])
    if refusal then return refusal end
  end
  return nil
end

-- Siblings that come and go shift an index, which is nobody's work on this component. It has been
-- moved only if it has also passed one of the neighbours that it had.
local function compare_place(id, parent, index, neighbours)
  if parent_of(id) ~= parent then return changed_since(id, '"parentId"') end
  local actual = neighbours and index_of(id)
  for side = 1, (neighbours and actual ~= index) and 2 or 0 do
    local neighbour = neighbours[side]
    if link_of(neighbour) and parent_of(neighbour) == parent
      and (index_of(neighbour) < actual) ~= (side == 1) then
      return changed_since(id, '"index"', tostring(index), tostring(actual))
    end
  end
  return nil
end

local function admit_existing(id)
  local path = path_to(id)
  if not path then return unresolvable(id) end
  local refusal = admit_subtree(path)
  if refusal then return nil, refusal end
  return path
end

function primitives.set(op, checked)
  local id, changes = resolve(op[ID]), op[DATA]
  local path, refusal = admit_existing(id)
  if not path then return nil, refusal end
  local made = change_props(id, changes)
  for i = 1, checked and #changes or 0, 3 do
    local expected, found = op[SEEN] and op[SEEN][(i + 2) / 3] or changes[i + 1], made[i + 1]
    if not same_value(expected, found) and not (imagined[id] and found == '') then
      return nil, changed_since(id, changes[i], expected, found)
    end
  end
  return {'set', id, path, made}
end

-- A replay keeps each archived id that nobody has or holds, and makes new ones for the rest.
local function rename_taken(nodes)
  local ids, used = ids_of(nodes), {}
  for i, id in ipairs(ids) do ids[i] = resolve(id) end
  load_nodes(links, LINKS, ids)
  prefetch(held, HELD, ids)
  for i, id in ipairs(ids) do
    local conflict = not (links[id] or used[id]) and held[id] and conflict_with(held[id])
    if conflict and conflict.redirect then return conflict end
    if links[id] or used[id] or conflict then
      minted = minted + 1
      id = 'tb-' .. request.nonce .. '-r' .. minted
      renamed[nodes[3 * i - 2]] = id
    end
    nodes[3 * i - 2], used[id] = id, true
  end
end

function primitives.insert(op)
  local nodes, parent = op[DATA], resolve(op[PARENT])
  local parent_path = parent == '' and {} or path_to(parent)
  if not parent_path then return unresolvable(parent) end
  local refusal = admit(parent_path) or renamed and rename_taken(nodes)
  if refusal then return nil, refusal end
  local built = op[SEEN] or nodes
  local ids = ids_of(built)
  load_nodes(links, LINKS, ids)
  for _, id in ipairs(ids) do
    if links[id] then return nil, {reason = 'duplicate-id', componentId = id} end
    imagined[id] = facts
  end
  refusal = admit(ids)
  if refusal then return nil, refusal end
  if #parent_path + 1 + height_of_nodes(built) > MAX_TREE_DEPTH then
    return nil, {reason = 'max-tree-depth'}
  end
  local index = add_subtree(built, parent_path, op[INDEX])
  return {'insert', ids[1], extended(parent_path, ids[1]), nodes, false, parent, index,
    op[APPENDED], op[TOKEN]}
end

local function is_root(id)
  return id == app.root or facts and id == facts.root
end

function primitives.remove(op, checked)
  local id = resolve(op[ID])
  local path, refusal = admit_existing(id)
  if not path then return nil, refusal end
  if is_root(id) then return nil, {reason = 'no-parent', componentId = id} end
  local nodes, parent = subtree(id, whole_props), parent_of(id)
  local ids = ids_of(nodes)
  -- A person may have dragged a held component in, which no stored path shows.
  refusal = facts and admit(ids) or checked and compare_place(id, op[PARENT])
  -- Earlier ops of a rehearsal have side effects that only the target knows; the real step checks.
  local deferred = request.mode == 'rehearse' and not request.dry and next(changed_props)
  if not refusal and checked and not deferred then
    refusal = compare_subtrees(op[SEEN] or op[DATA], nodes)
  end
  if refusal then return nil, refusal end
  return {'remove', id, path, nodes, false, parent, delete_subtree(ids), false, op[TOKEN]}
end

function primitives.move(op, checked)
  local id, parent = resolve(op[ID]), resolve(op[PARENT])
  local old_path, refusal = admit_existing(id)
  if not old_path then return nil, refusal end
  local parent_path = path_to(parent)
  if not parent_path then return unresolvable(parent) end
  if #old_path == 1 then return nil, {reason = 'no-parent', componentId = id} end
  refusal = admit(parent_path)
    or checked and compare_place(id, op[OLD_PATH][#op[OLD_PATH] - 1], op[OLD_INDEX], op[SEEN])
  if refusal then return nil, refusal end
  if parent_path[#old_path] == id then
    if request.verb == 'write' or request.verb == 'replay' then
      return nil, {reason = 'own-ancestor', componentId = id}
    end
    return nil, changed_since(parent_path[#old_path + 1], '"parentId"')
  end
  local height = height_of(id)
  if #parent_path + 1 + height > MAX_TREE_DEPTH then
    height = height_of_nodes(subtree(id, props_of))
    if #parent_path + 1 + height > MAX_TREE_DEPTH then return nil, {reason = 'max-tree-depth'} end
  end
  local old_index = detach(id)
  local index = attach(id, height, parent_path, op[INDEX])
  local around = children_at(parent, index - 1, index + 1)
  return {'move', id, extended(parent_path, id), old_path,
    {around[index - 1] or '', around[index + 1] or ''}, parent, index, op[APPENDED], old_index}
end

-- A method call on a hosted tree: admitted like a write, and never recorded.
function primitives.method(op)
  local path, refusal = admit_existing(op[ID])
  return path and {'method', op[ID], path}, refusal
end

local function reverse_bytes(op)
  local data, bytes = op[DATA], 0
  if op[KIND] == 'set' then
    for i = 1, #data, 3 do bytes = bytes + #data[i] + #data[i + 1] end
  elseif op[KIND] == 'remove' then
    for i = 1, #data, 3 do bytes = bytes + #data[i] + #data[i + 2] end
  end
  return bytes
end

-- Apply all of `ops` to the cached tree, or stop at the first refusal.
-- `capped` is for new transactions: what is already on a stack may always be taken back.
local function run(ops, checked, capped)
  local applied, total = {}, 0
  if #ops > 2 then
    local ids = {}
    for i = 1, #ops do ids[i] = resolve(ops[i][ID]) end
    load_nodes(links, LINKS, ids)
    load_nodes(props, PROPS, ids)
    prefetch(held, HELD, ids)
  end
  for i = 1, #ops do
    local op, refusal = primitives[ops[i][KIND]](ops[i], checked)
    if op and capped then
      local bytes = reverse_bytes(op)
      total = total + bytes
      refusal = bytes > MAX_REVERSE_PAYLOAD_BYTES and {reason = 'max-reverse-payload-bytes'}
        or total > MAX_TRANSACTION_BYTES and {reason = 'max-transaction-bytes'}
    end
    if refusal then
      refusal.opIndex = i - 1 + (request.offset or 0)
      if request.verb ~= 'write' and refusal.componentId then
        blame(refusal, refusal.property, refusal.found)
      end
      if #(refusal.expected or '') + #(refusal.found or '') > MAX_QUOTED_BYTES then
        refusal.expected, refusal.found = nil, nil
      end
      return nil, refusal
    end
    applied[i] = op
  end
  return applied
end
