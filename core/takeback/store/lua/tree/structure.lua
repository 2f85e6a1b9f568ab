-- Walking and reshaping a tree of either kind.
local hosted = require('tree/hosted')
local positions = require('tree/positions')
local properties = require('tree/properties')
local stored = require('tree/stored')

local structure = {}
local tree
local last_path -- ops often come in runs on siblings, whose paths differ only at the end
on_call(function()
  tree, last_path = app and app.hosted and hosted or stored, NONE
  structure.tree = tree
end)

local function with_ancestors(id, ...)
  if id == '' then return { ... } end
  return id and with_ancestors(tree.parent_of(id), id, ...)
end

-- The ids from the root down to `id`, or nil if it is not in the tree. The path to '' is empty.
function structure.path_to(id)
  if id == '' then return NONE end
  local parent = tree.parent_of(id)
  if parent and parent == last_path[#last_path - 1] then
    last_path = { unpack(last_path) }
    last_path[#last_path] = id
    return last_path
  end
  local path = with_ancestors(parent, id)
  last_path = path or NONE
  return path
end

-- A subtree's nodes and their positions, `levels` deep or whole. Nil if there are more than `most`.
function structure.subtree(root, lines_of, levels, most)
  local nodes, places, count, listed = {}, {}, 0, 1
  local function visit(id, depth)
    local _, slot, position = tree.place_of(id)
    local lines = lines_of(id)
    if slot ~= '' and depth > 0 then lines = slot .. lines end
    nodes[3 * count + 1], nodes[3 * count + 2], nodes[3 * count + 3] = id, depth, lines
    count = count + 1
    places[count] = position
    local children = depth + 1 ~= levels and tree.children(id, most) or NONE
    if #children == 0 then return true end
    listed = listed + #children
    if most and listed > most then return false end
    tree.load(children)
    properties.hash:load(children)
    for i = 1, #children do
      if not visit(children[i], depth + 1) then return false end
    end
    return true
  end
  if visit(root, 0) then return nodes, places end
end

function structure.ids_of(nodes)
  local ids = {}
  for i = 1, #nodes / 3 do
    ids[i] = nodes[3 * i - 2]
  end
  return ids
end

function structure.height_of(nodes)
  local height = 0
  for i = 2, #nodes, 3 do
    if nodes[i] > height then height = nodes[i] end
  end
  return height
end

-- A node's slot, and its property lines alone.
function structure.split_slot(lines)
  if lines == '' or string.byte(lines) == 10 then return '', lines end
  return match(lines, '^([^\n]*)(.*)')
end

function structure.index_of(id)
  local parent, slot, position = tree.place_of(id)
  return tree.siblings(parent, slot):index_of(position)
end

-- Where a component goes: to the position that it had, if any, else to `index`, else to the end.
function structure.position_for(parent, slot, index, old_position, serial)
  local list = tree.siblings(parent, slot)
  if old_position then
    index = list:index_of(old_position)
    if select(2, list:at(index)) ~= old_position then return old_position end
  end
  local size = list:size()
  if index == 0 then return positions.before(select(2, list:at(0)), serial) end
  local _, low = list:at(math.min(index or size, size) - 1)
  if not index or index >= size then return positions.after(low, serial) end
  return positions.between(low, select(2, list:at(index)), serial)
end

-- Put `id` under the end of `parent_path`. Returns its index.
function structure.attach(id, height, parent_path, slot, position)
  local parent = parent_path[#parent_path] or ''
  local index = tree.siblings(parent, slot):add(id, position)
  tree.put(id, parent, slot, position, height)
  for i = tree == stored and #parent_path or 0, 1, -1 do
    local ancestor = parent_path[i]
    height = height + 1
    if tree.height_of(ancestor) < height then
      local above, its_slot, its_position = tree.place_of(ancestor)
      tree.put(ancestor, above, its_slot, its_position, height)
    end
  end
  return index
end

-- Take `id` out of its list. Returns the index that it had.
function structure.detach(id)
  local parent, slot, position = tree.place_of(id)
  last_path = NONE
  return tree.siblings(parent, slot):remove(position)
end

local function heights_of(nodes)
  local heights, below = {}, {}
  for i = #nodes / 3, 1, -1 do
    local depth = nodes[3 * i - 1]
    heights[i], below[depth + 1] = below[depth + 1] or 0, nil
    below[depth] = math.max(below[depth] or 0, heights[i] + 1)
  end
  return heights
end

-- `places` are the positions that the nodes had, if the subtree is coming back. Returns its index.
function structure.add_subtree(nodes, places, parent_path, root_slot, root_position)
  local heights, latest = heights_of(nodes), { [0] = nodes[1] }
  properties.create(nodes[1], nodes[3])
  local index = structure.attach(nodes[1], heights[1], parent_path, root_slot, root_position)
  for i = 2, #nodes / 3 do
    local id, depth, position = nodes[3 * i - 2], nodes[3 * i - 1], places[i] or positions.nth(i)
    local slot, lines = structure.split_slot(nodes[3 * i])
    latest[depth] = id
    properties.create(id, lines)
    tree.siblings(latest[depth - 1], slot):append(id, position)
    tree.put(id, latest[depth - 1], slot, position, heights[i])
  end
  return index
end

-- Returns the index that its root had.
function structure.delete_subtree(ids)
  local index = structure.detach(ids[1])
  for i = 1, #ids do
    tree.drop(ids[i])
    properties.delete(ids[i])
  end
  return index
end

return structure
