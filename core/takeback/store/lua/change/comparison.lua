-- How a subtree differs from the one that an op expects to remove.
local json = require('tree/json')
local properties = require('tree/properties')
local structure = require('tree/structure')

local comparison = {}

-- By id: {parent, slot, number among the nodes, property lines}.
local function outline(nodes)
  local by_id, latest = {}, {}
  for i = 1, #nodes, 3 do
    local depth, slot, lines = nodes[i + 1], structure.split_slot(nodes[i + 2])
    latest[depth] = nodes[i]
    by_id[nodes[i]] = { parent = latest[depth - 1], slot = slot, number = i, lines = lines }
  end
  return by_id
end

local function is_identical(expected, found)
  for i = 1, math.max(#expected, #found) do
    if expected[i] ~= found[i] then return false end
  end
  return true
end

-- Calls `misplaced(parent, slot, child)` for each child that has come, gone or changed its place,
-- and then `common(id, expected lines, found lines)` for each component that is in both.
function comparison.subtrees(expected, found, misplaced, common)
  if is_identical(expected, found) then
    for i = 1, #found, 3 do
      common(found[i], found[i + 2], found[i + 2])
    end
    return
  end
  local was, is, last_in_list = outline(expected), outline(found), {}
  for i = 4, #found, 3 do
    local id = found[i]
    local here, there = is[id], was[id]
    local list = here.parent .. SEP .. here.slot
    if not (there and there.parent == here.parent and there.slot == here.slot) then
      if was[here.parent] then misplaced(here.parent, here.slot, id) end
    elseif there.number < (last_in_list[list] or 0) then
      misplaced(here.parent, here.slot, id)
    else
      last_in_list[list] = there.number
    end
  end
  for i = 4, #expected, 3 do
    local id = expected[i]
    local parent = was[id].parent
    if is[parent] and not (is[id] and is[id].parent == parent) then
      misplaced(parent, was[id].slot, id)
    end
  end
  for i = 1, #found, 3 do
    local id = found[i]
    if was[id] then common(id, was[id].lines, is[id].lines) end
  end
end

-- The names in either of two components' lines, in order, and each one's values by name.
function comparison.properties(id, expected_lines, found_lines)
  local expected, found = properties.split(expected_lines), properties.split(found_lines)
  -- A hosted tree may have more properties than it shows in a subtree.
  local unlisted = request.facts and request.facts.unlisted[id] or NONE
  local names = json.names(expected)
  for _, name in ipairs(json.names(found)) do
    if not expected.members[name] then
      if unlisted[name] then
        found.members[name] = nil
      else
        names[#names + 1] = name
      end
    end
  end
  return names, expected.members, found.members
end

return comparison
