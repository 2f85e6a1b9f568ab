-- The tree, as three keys whatever its size, so that deleting it is three UNLINKs.
--
-- props  hash: id → property lines. A large value is ELSEWHERE in them, under id, SEP, name, so
--        that changing its neighbours does not copy it
-- links  hash: id → position (16 digits), height (3 digits, an upper bound), parent ('' for none)
-- order  lexical set of parent, SEP, position, id: an index among any number of siblings is a rank
--
-- Changes wait in the caches until `flush_tree`. Only `order` is changed at once, and `reset_tree`
-- puts it back. For a hosted tree the caches are filled from `request.facts`, what its host has
-- just read there, so that the same ops are checked by the same code and nothing is stored.
--#include properties

local ELSEWHERE, LARGE = '\1', 4096 -- JSON text has no raw control character

local PROPS, LINKS, ORDER, facts, props, links, changed_props, changed_links
on_app(function() PROPS, LINKS, ORDER = PREFIX .. 'props', PREFIX .. 'links', PREFIX .. 'order' end)
on_call(function()
  facts = request.facts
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

local function whole_props(id)
  local lines = props_of(id)
  if not find(lines, ELSEWHERE, 1, true) then return lines end
  return (string.gsub(lines, '\n([^\n]*):\1', function(name)
    return '\n' .. name .. ':' .. props_of(id .. SEP .. name)
  end))
end

local function put_props(id, lines)
  if #lines > LARGE and not facts then
    local parts, copied, from = {}, 0, 1
    while from <= #lines do
      local after = find(lines, '\n', from + 1, true) or #lines + 1
      if after - from > LARGE then
        local colon = string_end(lines, from + 1) + 1
        local field = id .. SEP .. sub(lines, from + 1, colon - 1)
        if sub(lines, colon + 1, colon + 1) ~= ELSEWHERE then
          props[field], changed_props[field] = sub(lines, colon + 1, after - 1), true
          parts[#parts + 1], copied = sub(lines, copied + 1, colon) .. ELSEWHERE, after - 1
        end
      end
      from = after
    end
    lines = concat(parts) .. sub(lines, copied + 1)
  end
  props[id], changed_props[id] = lines, true
end

-- Returns a large value, and forgets it.
local function take_large(id, name)
  local field = id .. SEP .. name
  local value = props_of(field)
  props[field], changed_props[field] = false, true
  return value
end

-- `changes` is {name, old, new, ...}. Returns them with the true `old`.
local function change_props(id, changes)
  local lines, made = set_properties(props_of(id), changes)
  local has_large = false
  for i = 1, #made, 3 do
    if made[i + 1] == ELSEWHERE then made[i + 1] = take_large(id, made[i]) end
    has_large = has_large or #made[i + 2] > LARGE
  end
  if has_large then put_props(id, lines) else props[id], changed_props[id] = lines, true end
  return made
end

local function drop_props(id)
  local lines = props_of(id)
  if find(lines, ELSEWHERE, 1, true) then
    for name in string.gmatch(lines, '\n([^\n]*):\1') do take_large(id, name) end
  end
  props[id], changed_props[id] = false, true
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

-- {id, depth, lines_of(id), ...} in document order, `levels` deep or whole.
local function subtree(root, lines_of, levels)
  local nodes, count = {}, 0
  local function visit(id, depth)
    nodes[count + 1], nodes[count + 2], nodes[count + 3] = id, depth, lines_of(id)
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
