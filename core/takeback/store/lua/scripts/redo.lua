-- Apply the top of the requester's redo stack again. See `change/change.lua`.
local change = require('change/change')
local obstacles = require('change/obstacles')
local ops = require('ops')
local recorded = require('change/recorded')
local reverts = require('journal/reverts')
local stacks = require('session/stacks')

local job = { needs_states = true }

local function gives_back_to_others(forward)
  for _, op in ipairs(forward) do
    if op[MEANT] then return true end
  end
  return false
end

function job.plan(session)
  local head, body = stacks.top(session, 'redo')
  if not head then return nil, { reason = 'nothing-to-redo' } end
  local forward, refusal = recorded.ops_of(body)
  if not forward then return nil, refusal end
  -- Its undo only passed over it, and it is in effect.
  local is_passed = head[PASSED] and not reverts.reverted_by(head[TX_ID])
  if not is_passed then forward = reverts.forget_overtaken(head, forward) end
  local flips = is_passed and NONE or reverts.flips_of(head)
  local is_plain = #flips == 0 and not gives_back_to_others(forward)
  local plan = recorded.plan(head, is_passed and {} or forward, flips, is_plain and head[TX_ID])
  plan.forward, plan.body, plan.is_passed = forward, body, is_passed
  return plan
end

function job.record(session, plan, outcome)
  local head, applied = plan.head, outcome.applied
  local was_reverted = head[PASSED]
  ops.set_field(head, PASSED, false)
  if plan.is_passed then
    return stacks.cross_over(session, 'redo', head, plan.body, plan.forward)
  end

  if gives_back_to_others(plan.forward) then
    local overwriting = obstacles.by_op()
    for i, op in ipairs(applied) do
      ops.set_field(op, MEANT, not overwriting[i - 1] and plan.forward[i][MEANT])
    end
    outcome.body = pack(applied)
  end
  if was_reverted then reverts.forget(head[TX_ID]) end
  reverts.apply(plan.flips, session.writer, recorded.settle(plan, outcome))
  change.journal('redo', session, head, outcome)
  stacks.cross_over(session, 'redo', head, outcome.body, applied)
end

return change.main(job)
