-- Read the tree in Redis, and renew the reader's session.
--
-- writer   optional
-- verb     tree (rootId, depth, lean) | properties (componentId, keys) | find (selector, keys)
--          snapshot: every tree of the app, and the journal entry that it is current with
-- fence    from a hosted tree's host, which does the reading itself: only the entry is answered
--#include sessions
--#include tree

local verbs = {}

function verbs.tree()
  local id = request.rootId or app.root
  if not link_of(id) then return {reason = 'unresolvable-target', componentId = id} end
  local function types_of(each)
    local types = types_only(props_of(each))
    return find(types, ELSEWHERE, 1, true) and types_only(whole_props(each)) or types
  end
  return {nodes = subtree(id, request.lean and types_of or whole_props, request.depth)}
end

local function value_of(id, name)
  local value = get_property(props_of(id), name)
  return value == ELSEWHERE and props_of(id .. SEP .. name) or value
end

-- {id, parent, property lines}: those that `request.keys` names, or all.
local function describe(id)
  if not request.keys then return {id, parent_of(id), whole_props(id)} end
  local _, values = split_properties(props_of(id))
  local lines = {}
  for _, name in ipairs(request.keys) do
    local value = values[name] == ELSEWHERE and props_of(id .. SEP .. name) or values[name]
    if value then lines[#lines + 1] = '\n' .. name .. ':' .. value end
  end
  return {id, parent_of(id), concat(lines)}
end

function verbs.properties()
  local id = request.componentId
  if not link_of(id) then return {reason = 'unresolvable-target', componentId = id} end
  return {found = describe(id)}
end

local function every_tree(lines_of)
  local trees = children_of('')
  load_nodes(links, LINKS, trees)
  for i, id in ipairs(trees) do trees[i] = subtree(id, lines_of) end
  return trees
end

function verbs.find()
  local found, selector = {}, request.selector
  local function consider(id)
    for i = 1, #selector, 2 do
      if not same_value(value_of(id, selector[i]), selector[i + 1]) then return end
    end
    if request.parentId and request.parentId ~= parent_of(id) then return end
    found[#found + 1] = describe(id)
  end
  if request.componentId then
    if link_of(request.componentId) then consider(request.componentId) end
  else
    for _, nodes in ipairs(every_tree(props_of)) do
      for i = 1, #nodes, 3 do consider(nodes[i]) end
    end
  end
  return {found = found}
end

function verbs.snapshot()
  return {root = app.root, trees = every_tree(whole_props), cursor = app.epoch .. '-' .. last_entry}
end

local function main()
  if not app then return pack({reason = 'unknown-app'}) end
  if request.writer then
    local session, unreadable = load_session(request.writer)
    if not session then return pack(unreadable) end
    touch(session)
  end
  if request.fence then
    if call('GET', PREFIX .. 'host') ~= request.fence then return pack({redirect = 'fenced'}) end
    return pack({cursor = app.epoch .. '-' .. last_entry})
  end
  if app.hosted then return pack({redirect = 'host'}) end
  return pack(verbs[request.verb]())
end
