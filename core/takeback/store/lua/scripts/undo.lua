-- Take back the top of the requester's undo stack. See `change/change.lua`.
local change = require('change/change')
local obstacles = require('change/obstacles')
local ops = require('ops')
local recorded = require('change/recorded')
local reverts = require('journal/reverts')
local stacks = require('session/stacks')

local job = { works_when_full = true, needs_states = true }

function job.plan(session)
  local head, body = stacks.top(session, 'undo')
  if not head then return nil, { reason = 'nothing-to-undo' } end
  -- A transaction is taken back once. If others have seen to that, it only moves to the redo stack.
  local is_passed, latest_body, was_flipped = reverts.state_of(head[TX_ID])
  body = latest_body or body
  local forward, refusal = recorded.ops_of(body)
  if not forward then return nil, refusal end
  if head[FLIPS] and not is_passed then
    forward = reverts.forget_overtaken(head, forward, true)
    body = pack(forward)
  end
  local flips = is_passed and NONE or reverts.invert(reverts.flips_of(head))
  local plan = recorded.plan(head, is_passed and {} or ops.take_back(forward, {}), flips)
  plan.forward, plan.body, plan.is_passed, plan.was_flipped = forward, body, is_passed, was_flipped
  return plan
end

-- The op that a redo will run: the exact inverse of what the undo has done.
local function for_redo(meant, applied, overwrote)
  local op = ops.invert(applied)
  op[APPENDED] = meant[APPENDED] or false
  -- A hosted tree reads back with more than it can be built from.
  if app.hosted and op[KIND] == 'insert' then op[SEEN] = applied[DATA] end
  if overwrote then
    op[MEANT] = meant
  elseif app.hosted and op[KIND] ~= 'move' then
    op[DATA] = meant[DATA]
  end
  return op
end

-- A set that found what it had left is its own best redo, and need not be packed again.
local function is_unchanged(forward, overwriting)
  if app.hosted or next(overwriting) then return false end
  for i = 1, #forward do
    if forward[i][KIND] ~= 'set' or forward[i][MEANT] then return false end
  end
  return true
end

function job.record(session, plan, outcome)
  local head, forward, body, overwriting = plan.head, plan.forward, plan.body, obstacles.by_op()
  if not plan.is_passed then
    if not is_unchanged(forward, overwriting) then
      for i, op in ipairs(forward) do
        local number = #forward + 1 - i
        forward[i] = for_redo(op[MEANT] or op, outcome.applied[number], overwriting[number - 1])
      end
      body = pack(forward)
    end
    if plan.was_flipped then reverts.forget(head[TX_ID]) end
    reverts.apply(plan.flips, session.writer, recorded.settle(plan, outcome))
    if head[FLIPS] then head[FLIPS] = reverts.invert(plan.flips) end
    change.journal('undo', session, head, outcome)
  end
  ops.set_field(head, PASSED, plan.is_passed and true)
  stacks.cross_over(session, 'undo', head, body, forward)
end

return change.main(job)
