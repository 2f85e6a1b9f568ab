-- Read the tree in Redis, and renew the reader's session.
--
-- writer   optional
-- verb     tree (rootId, depth, lean) | properties (componentId, names) | find (selector)
--          snapshot: every tree of the app, and the journal entry that it is current with
-- fence    from a hosted tree's host, which does the reading itself: only the entry is answered
--#include sessions
--#include properties
--#include tree

local verbs = {}

function verbs.tree()
  local id = request.rootId or app.root
  if not link_of(id) then return {reason = 'unresolvable-target', componentId = id} end
  local nodes = subtree(id, request.depth)
  for i = 3, request.lean and #nodes or 0, 3 do nodes[i] = types_only(nodes[i]) end
  return {nodes = nodes}
end

function verbs.properties()
  local id = request.componentId
  if not link_of(id) then return {reason = 'unresolvable-target', componentId = id} end
  return {found = {id, parent_of(id), props_of(id)}}
end

local function every_tree()
  local trees = children_of('')
  load_nodes(links, LINKS, trees)
  for i, id in ipairs(trees) do trees[i] = subtree(id) end
  return trees
end

function verbs.find()
  local found, selector = {}, request.selector
  local function consider(id)
    for i = 1, #selector, 2 do
      if not same_value((get_property(props_of(id), selector[i])), selector[i + 1]) then return end
    end
    if request.parentId and request.parentId ~= parent_of(id) then return end
    found[#found + 1] = {id, parent_of(id), props_of(id)}
  end
  if request.componentId then
    if link_of(request.componentId) then consider(request.componentId) end
  else
    for _, nodes in ipairs(every_tree()) do
      for i = 1, #nodes, 3 do consider(nodes[i]) end
    end
  end
  return {found = found}
end

function verbs.snapshot()
  return {root = app.root, trees = every_tree(), cursor = app.epoch .. '-' .. last_entry}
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
