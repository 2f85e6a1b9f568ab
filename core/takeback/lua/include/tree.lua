-- The tree, as three keys whatever its size, so that deleting it is three UNLINKs.
--
-- props  hash: id → property lines
-- links  hash: id → position (16 digits), height (3 digits, an upper bound), parent ('' for none)
-- order  lexical set of parent, SEP, position, id: an index among any number of siblings is a rank
--
-- Changes wait in the caches until `flush_tree`. Only `order` is changed at once, and `reset_tree`
-- puts it back. For a hosted tree the caches are filled from `request.facts`, what its host has
-- just read there, so that the same ops are checked by the same code and nothing is stored.

local PROPS, LINKS, ORDER, facts, props, links, changed_props, changed_links
on_call(function()
  PROPS, LINKS, ORDER, facts = PREFIX .. 'props', PREFIX .. 'links', PREFIX .. 'order', request.facts
  props, links, changed_props, changed_links = facts and facts.props or {}, {}, {}, {}
  if not facts then return end
  for id, parent in pairs(facts.parents) do links[id] = '0000000000000000000' .. parent end
end)

local function load_nodes(cache, key, ids)
  if not facts then prefetch(cache, key, ids) end
end

local function link_of(id)
  if links[id] == nil and not facts then links[id] = call('HGET', LINKS, id) end
  return links[id]
end

local function props_of(id)
  if props[id] == nil and not facts then props[id] = call('HGET', PROPS, id) end
  return props[id] or ''
end

local function parent_of(id)
  return sub(links[id], 20)
end

local function height_of(id)
  return tonumber(sub(links[id], 17, 19))
end

-- The ids from the root down to `id`, or nil if it is not in the tree.
local function path_to(id)
  if not link_of(id) then return nil end
  local path, count = {id, nil, nil, nil}, 0 -- sized for the usual depth
  while id ~= '' do
    count = count + 1
    path[count] = id
    id = sub(links[id] or link_of(id), 20)
  end
  for i = 1, count / 2 do path[i], path[count + 1 - i] = path[count + 1 - i], path[i] end
  return path
end

local function children_of(id)
  if facts then return facts.children[id] or {} end
  if id ~= '' and height_of(id) == 0 then return {} end
  local ids = call('ZRANGEBYLEX', ORDER, '[' .. id .. SEP, '(' .. id .. SEP .. SEP)
  for i = 1, #ids do ids[i] = sub(ids[i], #id + 18) end
  return ids
end

-- {id, depth, property lines, ...} in document order, `levels` deep or whole.
local function subtree(root, levels)
  local nodes, count = {}, 0
  local function visit(id, depth)
    nodes[count + 1], nodes[count + 2], nodes[count + 3] = id, depth, props_of(id)
    count = count + 3
    if depth + 1 == levels then return end
    local children = children_of(id)
    if #children == 0 then return end
    load_nodes(links, LINKS, children)
    load_nodes(props, PROPS, children)
    for i = 1, #children do visit(children[i], depth + 1) end
  end
  visit(root, 0)
  return nodes
end

local function flush_hash(key, cache, changed)
  local written, deleted, count = {}, {}, 0
  for id in pairs(changed) do
    if cache[id] then
      written[count + 1], written[count + 2], count = id, cache[id], count + 2
    else
      deleted[#deleted + 1] = id
    end
  end
  call_batched('HSET', key, written)
  call_batched('HDEL', key, deleted)
end

local function flush_tree()
  if next(changed_props) then flush_hash(PROPS, props, changed_props) end
  if next(changed_links) then flush_hash(LINKS, links, changed_links) end
end
