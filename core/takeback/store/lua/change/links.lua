-- The stored tree has no cycles, but the ids that a flat document keeps as entries can close one.
local entries = require('tree/entries')
local journal = require('journal/journal')
local obstacles = require('change/obstacles')
local properties = require('tree/properties')
local stamps = require('tree/stamps')
local stored = require('tree/stored')

local links = {}

local function id_in(value)
  local text = match(value, '^"(.*)"$')
  return text and (string.gsub(text, '\\(["\\])', '%1'))
end

-- The id that an entry stands for.
function links.named_by(id)
  return entries.is_entry(id) and id_in(properties.get(id, '"value"'))
end

-- The ids on a cycle by way of the children and the entries beneath `start`, if there is one.
-- `is_open` has true for the ids on the way down, and false for those that lead to no cycle.
-- `imagined` has by id the children that count instead of the stored ones.
local function find_cycle(start, is_open, imagined)
  local pending, way = { start }, {}
  while pending[1] do
    local id = pending[#pending]
    if is_open[id] == nil then
      is_open[id], way[#way + 1] = true, id
      local named = not imagined[id] and links.named_by(id)
      for _, child in ipairs(imagined[id] or named and { named } or stored.children(id)) do
        if is_open[child] then
          local cycle = { child }
          while way[#way] ~= child do
            cycle[#cycle + 1] = table.remove(way)
          end
          return cycle
        end
        if is_open[child] == nil and (imagined[child] or stored.parent_of(child)) then
          pending[#pending + 1] = child
        end
      end
    else
      if is_open[id] then way[#way] = nil end
      is_open[id], pending[#pending] = false, nil
    end
  end
end

-- The obstacle is the newest place on the cycle that this call has not made.
local function note_cycle(cycle, arriving)
  local culprit, newest = cycle[1], nil
  for _, id in ipairs(cycle) do
    local record = stamps.record_of(id)
    local mark, cell = stamps.of(record, stamps.PLACE)
    local is_own = id == arriving
      or stamps.revision_of(record[ARRIVED]) > journal.revision
      or stamps.revision_of(cell and cell[LAST]) > journal.revision
    if not is_own and (not newest or stamps.revision_of(mark) > stamps.revision_of(newest)) then
      culprit, newest = id, mark
    end
  end
  obstacles.note('link-cycle', culprit, '"parentId"', newest)
end

-- Once all ops have run. `arrivals` are what they placed. Returns a refusal, or notes an obstacle.
function links.check(arrivals, is_recorded)
  local is_open = {}
  for _, arrival in ipairs(arrivals) do
    local cycle = stored.parent_of(arrival.id) and find_cycle(arrival.id, is_open, NONE)
    if cycle and is_recorded then
      obstacles.op_index = arrival.op_index
      return note_cycle(cycle)
    elseif cycle then
      local id = entries.is_entry(cycle[1]) and cycle[#cycle] or cycle[1]
      return { reason = 'link-cycle', componentId = id, opIndex = arrival.op_index }
    end
  end
end

-- Before an insert or a move that can be left out. Notes the obstacle.
function links.would_close_cycle(op)
  local imagined, above = { [op[PARENT]] = { op[ID] } }, {}
  local nodes, has_links = op[KIND] == 'insert' and op[DATA] or NONE, entries.count() > 0
  for i = 1, #nodes, 3 do
    local id, depth = nodes[i], nodes[i + 1]
    local named = entries.is_entry(id) and id_in(match(nodes[i + 2], '\n"value":([^\n]*)'))
    imagined[id], above[depth], has_links = { named or nil }, id, has_links or named
    if i > 1 then table.insert(imagined[above[depth - 1]], id) end
  end
  local cycle = has_links and find_cycle(op[ID], {}, imagined)
  if cycle then note_cycle(cycle, op[ID]) end
  return cycle
end

return links
