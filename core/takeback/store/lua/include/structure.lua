-- Changing the tree's shape. See tree.lua for the keys.
--#include tree

local FIRST_POSITION, POSITION_STEP, POSITION_LIMIT = 2 ^ 51, 2 ^ 24, 2 ^ 52
local order_log
on_call(function() order_log = {} end)

local function set_link(id, position, height, parent)
  links[id], changed_links[id] = string.format('%016d%03d', position, height) .. parent, true
end

local function member_of(id)
  return parent_of(id) .. SEP .. sub(links[id], 1, 16) .. id
end

local function write_order(add, members)
  if not add then return call_batched('ZREM', ORDER, members) end
  local scored = {}
  for i = 1, #members do scored[2 * i - 1], scored[2 * i] = '0', members[i] end
  call_batched('ZADD', ORDER, scored)
end

local function change_order(add, ids)
  if facts then return end
  local members = {}
  for i = 1, #ids do members[i] = member_of(ids[i]) end
  write_order(add, members)
  order_log[#order_log + 1] = {not add, members}
end

local function reset_tree()
  for i = #order_log, 1, -1 do write_order(order_log[i][1], order_log[i][2]) end
end

local function first_rank(parent)
  return call('ZLEXCOUNT', ORDER, '-', '(' .. parent .. SEP)
end

local function child_count(parent)
  if facts then return #children_of(parent) end
  return call('ZLEXCOUNT', ORDER, '[' .. parent .. SEP, '(' .. parent .. SEP .. SEP)
end

local function index_of(id)
  local parent = parent_of(id)
  if not facts then return call('ZRANK', ORDER, member_of(id)) - first_rank(parent) end
  for i, child in ipairs(children_of(parent)) do
    if child == id then return i - 1 end
  end
  return 0
end

-- The children at indexes `from` to `to`, and their positions, both keyed by index.
local function children_at(parent, from, to)
  local ids, positions = {}, {}
  from = math.max(from, 0)
  if facts then
    for i = from, to do ids[i] = children_of(parent)[i + 1] end
    return ids, positions
  end
  local rank, prefix = first_rank(parent), parent .. SEP
  for i, member in ipairs(call('ZRANGE', ORDER, rank + from, rank + to)) do
    if sub(member, 1, #prefix) ~= prefix then break end
    ids[from + i - 1] = sub(member, #prefix + 17)
    positions[from + i - 1] = tonumber(sub(member, #prefix + 1, #prefix + 16))
  end
  return ids, positions
end

-- Space out the siblings around `index`: the fewest that leave room for many more inserts.
local function spread(parent, index, radius)
  local ids, positions = children_at(parent, index - radius - 1, index + radius)
  local low, high = positions[index - radius - 1] or 0, positions[index + radius] or POSITION_LIMIT
  local window = {}
  for i = index - radius, index + radius - 1 do window[#window + 1] = ids[i] end
  local step = math.floor((high - low) / (#window + 1))
  if step < 16 * #window then return spread(parent, index, radius * 2) end
  load_nodes(links, LINKS, window)
  change_order(false, window)
  for i, id in ipairs(window) do set_link(id, low + i * step, height_of(id), parent) end
  change_order(true, window)
end

local function free_position(parent, index)
  local _, positions = children_at(parent, index - 1, index)
  local before, after = positions[index - 1], positions[index]
  if not before and not after then return FIRST_POSITION end
  local half = math.floor(((after or POSITION_LIMIT) - (before or 0)) / 2)
  if half == 0 then
    spread(parent, index, 1)
    return free_position(parent, index)
  end
  if before and after then return before + half end
  half = math.min(half, POSITION_STEP)
  return before and before + half or after - half
end

-- Put `id` under the end of `parent_path`, at `index` or else last. Returns the index it got.
local function attach(id, height, parent_path, index)
  local parent = parent_path[#parent_path] or ''
  local count = child_count(parent)
  index = math.min(index or count, count)
  if facts then
    facts.children[parent] = children_of(parent)
    table.insert(facts.children[parent], index + 1, id)
  end
  set_link(id, free_position(parent, index), height, parent)
  change_order(true, {id})
  for i = #parent_path, 1, -1 do
    local ancestor = parent_path[i]
    height = height + 1
    if height_of(ancestor) < height then
      set_link(ancestor, tonumber(sub(links[ancestor], 1, 16)), height, parent_of(ancestor))
    end
  end
  return index
end

local function detach(id)
  local index = index_of(id)
  if facts then table.remove(children_of(parent_of(id)), index + 1) end
  change_order(false, {id})
  return index
end

local function height_of_nodes(nodes)
  local height = 0
  for i = 2, #nodes, 3 do height = math.max(height, nodes[i]) end
  return height
end

local function add_subtree(nodes, parent_path, index)
  local heights, below = {}, {}
  for i = #nodes - 2, 1, -3 do
    local depth = nodes[i + 1]
    heights[i], below[depth + 1] = below[depth + 1] or 0, nil
    below[depth] = math.max(below[depth] or 0, heights[i] + 1)
  end
  local latest, descendants = {}, {}
  for i = 1, #nodes, 3 do
    local id, depth = nodes[i], nodes[i + 1]
    latest[depth] = id
    put_props(id, nodes[i + 2])
    if facts then facts.children[id] = {} end
    if depth > 0 then
      descendants[#descendants + 1] = id
      set_link(id, FIRST_POSITION + #descendants * POSITION_STEP, heights[i], latest[depth - 1])
      if facts then table.insert(facts.children[latest[depth - 1]], id) end
    end
  end
  change_order(true, descendants)
  return attach(nodes[1], heights[1], parent_path, index)
end

local function delete_subtree(ids)
  local index, descendants = detach(ids[1]), {}
  for i = 2, #ids do descendants[i - 1] = ids[i] end
  change_order(false, descendants)
  for _, id in ipairs(ids) do
    links[id], changed_links[id] = false, true
    drop_props(id)
  end
  return index
end
