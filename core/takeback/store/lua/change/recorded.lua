-- Plans for the calls that run a recorded transaction again, one way or the other.
local later_work = require('change/later_work')
local obstacles = require('change/obstacles')
local ops = require('ops')
local reverts = require('journal/reverts')

local recorded = {}

-- A transaction's ops, or nil and a refusal.
function recorded.ops_of(body)
  local list = ops.decode(body)
  if ops.are_bare(list) then return nil, { reason = 'bare-transaction' } end
  return list
end

-- To bring a whole transaction back from a revert is to redo it. By op, the id of that revert.
local function redone_by_op(flips)
  local takers = flips[1] and {} or NONE
  for flip, offset in pairs(reverts.whole_ones(flips)) do
    for index = offset, offset + flip[OP_COUNT] - 1 do
      takers[index] = flip[WAS_BY]
    end
  end
  return takers
end

-- `flips` are those that `list` makes. `redoing` is the id of the transaction, if this is a redo
-- that need not find the very values that its undo left.
function recorded.plan(head, list, flips, redoing)
  return {
    ops = list,
    as_recorded = list,
    flips = flips,
    tx_id = head[TX_ID],
    head = head,
    is_recorded = true,
    guard = later_work(redoing, redone_by_op(flips)),
    source = head[TX_ID] .. '/' .. #list,
  }
end

-- Once the ops have run, a flip that left some out or took later work along is whole no more. Returns
-- by id the bodies of the transactions that came back onto other things than they were recorded
-- with, by force too.
function recorded.settle(plan, outcome)
  if not plan.flips[1] then return nil end
  local overwriting, applied, gaps, bodies = obstacles.by_op(), {}, 0, {}
  for index = 0, #plan.as_recorded - 1 do
    if outcome.left_out[gaps + 1] == index then
      gaps = gaps + 1
    else
      applied[index] = outcome.applied[index + 1 - gaps]
    end
  end
  for flip, offset in pairs(reverts.whole_ones(plan.flips)) do
    local list, differs = {}, select(2, reverts.state_of(flip[FLIPPED]))
    for i = 1, flip[OP_COUNT] do
      local op, meant = applied[offset + i - 1], plan.as_recorded[offset + i]
      local overwrote = overwriting[offset + i - 1]
      if not op or overwrote and not flip[WAS_BY] then flip[IS_WHOLE] = false end
      if not flip[IS_WHOLE] then break end
      list[i] = op
      differs = differs
        or overwrote
        or flip[WAS_BY] and pack(op[BEFORE] or false) ~= pack(meant[BEFORE] or false)
    end
    if flip[IS_WHOLE] and flip[WAS_BY] and differs then bodies[flip[FLIPPED]] = pack(list) end
  end
  return bodies
end

return recorded
