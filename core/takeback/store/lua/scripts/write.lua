-- New ops, which join the open transaction or are one by themselves. See `change/change.lua`.
--
-- ops, name, meta
-- within   the open transaction that they must join
-- planned  Takeback worked them out, so they are not bounded by max_ops_per_transaction
-- alone    they must be a transaction by themselves; `source` is kept with it
-- replacing, origins   where some came from replace_component: for each op, the revision that it
--          was worked out from or false, and the index of the caller's op that it stands for
-- skipMissing   leave out an op whose component or new parent is gone
-- dotted   a name in them looks like a path into a value
local change = require('change/change')
local json = require('tree/json')
local obstacles = require('change/obstacles')
local open = require('session/open')
local properties = require('tree/properties')

local job = { works_in_open = true }

-- A set of `opts.color` beside an object `opts` is a mistake, and not a new property.
local against_paths = {}
function against_paths.set(op, number, found)
  local name = op[DATA][3 * number - 2]
  local start = found == '' and match(name, '^("[^.[]+)[.[]')
  if start and json.is_container(properties.get(op[ID], start .. '"')) then
    obstacles.note('name-is-a-path', op[ID], name)
  end
end

function job.plan(session)
  local state = session.state
  if request.within and request.within ~= state.open then
    return nil, { reason = 'block-has-ended', txId = request.within }
  end
  if state.open and (state.bare or request.alone) then
    return nil, { reason = 'transaction-already-open', txId = state.open }
  end
  return {
    ops = request.ops,
    tx_id = state.open or change.new_tx_id(),
    is_capped = true,
    counts_ops = not request.planned,
    most_components = change.room_for_components(session),
    guard = request.dotted and against_paths,
  }
end

function job.add_to_answer(answer, applied)
  for i = 1, #applied do
    if applied[i][KIND] == 'insert' and not (request.replacing and request.replacing[i]) then
      answer.ids = answer.ids or {}
      answer.ids[#answer.ids + 1] = applied[i][ID]
    end
  end
end

function job.record(session, plan, outcome)
  if not session.state.open then return change.commit('commit', session, plan, outcome) end
  open.add(session, #outcome.applied, outcome.body, outcome.components)
  change.journal('write', session, { plan.tx_id, false, false, #outcome.applied }, outcome)
end

return change.main(job)
