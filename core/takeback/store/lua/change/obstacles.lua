-- What stands in a call's way. The ops all run even so, on the caches, so that a refusal can list
-- every obstacle, and a forced call what it overwrote.
--
-- An obstacle has a `cause`:
--   later-work      `force` overwrites it, and `skip` leaves it
--   changed-after   it came after the revision that the call is based on
--   any other       it leaves an op nothing to work on; `skip` leaves that op out
local blame = require('change/blame')
local lookup = require('journal/lookup')
local reverts = require('journal/reverts')
local stamps = require('tree/stamps')

local MOST_LISTED, MOST_SKIPPED = 100, 1000
local MOST_QUOTED_BYTES, ALL_QUOTED_BYTES = 2000, 20000 -- a refusal is kept as a receipt

-- `met` counts obstacles before repeats are left out.
local obstacles = {}
local found, noted
on_call(function()
  found, noted = request.carried and request.carried.obstacles or NONE, NONE
  obstacles.met, obstacles.op_index = 0, 0
end)

-- The index of the present op among those that the requester gave.
function obstacles.asked_index()
  return request.origins and request.origins[obstacles.op_index + 1] or obstacles.op_index
end

-- `property` is JSON text, or the name of a cell of children. `mark` is the write that is in the
-- way, if that is known.
function obstacles.note(cause, id, property, mark, expected, present)
  obstacles.met = obstacles.met + 1
  if noted == NONE then
    found, noted = {}, {}
  end
  local key = concat({ obstacles.op_index, cause, id, property or '', mark or '' }, SEP)
  if noted[key] then return end
  local _, tx_id, writer = stamps.parse(mark)
  noted[key] = true
  found[#found + 1] = {
    cause = cause,
    componentId = id,
    property = property,
    changedBy = writer,
    changedIn = tx_id,
    expected = expected,
    found = present,
    opIndex = obstacles.asked_index(),
  }
end

-- Give an obstacle its author, and keep its values only if they are short.
local function finish(obstacle, room)
  if not obstacle.changedBy and obstacle.cause ~= 'changed-after' then
    obstacle.changedBy, obstacle.changedIn =
      blame(obstacle.componentId, obstacle.property, obstacle.found)
  end
  local bytes = #(obstacle.expected or '') + #(obstacle.found or '')
  if bytes <= math.min(room, MOST_QUOTED_BYTES) then return room - bytes end
  obstacle.expected, obstacle.found = nil, nil
  return room
end

local function listed(most, is_wanted)
  local list, room = {}, ALL_QUOTED_BYTES
  for _, each in ipairs(found) do
    if #list < most and (not is_wanted or is_wanted(each)) then
      list[#list + 1], room = each, finish(each, room)
    end
  end
  return list
end

local function stops_the_call(obstacle)
  if obstacle.cause == 'changed-after' then return true end
  return not (request.skip or request.force and obstacle.cause == 'later-work')
end

function obstacles.refusal()
  local list = found ~= NONE and listed(MOST_LISTED, stops_the_call)
  if not (list and list[1]) then return nil end
  local is_forcible = true
  for _, each in ipairs(found) do
    is_forcible = is_forcible and each.cause == 'later-work'
  end
  -- Whether the first one's transaction could be reverted decides the advice.
  local header, _, is_undone = lookup.transaction(list[1].changedIn or '')
  local is_revertible = header and not is_undone and not reverts.reverted_by(list[1].changedIn)
  return {
    reason = 'obstacles',
    conflicts = list,
    isForcible = is_forcible,
    isRevertible = is_revertible,
  }
end

-- Tell in an answer what was overwritten or left. A dry run leaves none out, to mark its changes.
function obstacles.report(answer)
  if #found == 0 then return end
  local most = request.dry and math.huge or request.skip and MOST_SKIPPED or MOST_LISTED
  answer[request.skip and 'skipped' or 'conflicts'] = listed(most)
end

-- For a hosted call's host, to carry to its finish.
function obstacles.changes()
  return noted ~= NONE and listed(math.huge) or NONE
end

-- The indexes of the ops that met one, as a set.
function obstacles.by_op()
  if #found == 0 then return NONE end
  local indexes = {}
  for _, each in ipairs(found) do
    indexes[each.opIndex] = true
  end
  return indexes
end

return obstacles
