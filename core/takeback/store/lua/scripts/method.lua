-- Admit a method call on a hosted tree, and lock its instance. Nothing is recorded.
-- See `change/change.lua`; `ops` has the one call.
local admission = require('change/admission')
local change = require('change/change')

local job = { works_in_open = true, is_method = true }

function job.plan()
  if not app.hosted then return nil, { reason = 'not-hosted' } end
  local was_held = admission.is_held(request.ops[1][ID])
  return { ops = request.ops, tx_id = change.new_tx_id(), was_held = was_held }
end

-- The host replaces this receipt with the result. A method must not run twice to find one out.
function job.record(session, plan, outcome)
  outcome.answer = {
    reason = 'outcome-unknown',
    attempt = request.attempt,
    txId = session.state.open,
    wasHeld = plan.was_held,
  }
end

return change.main(job)
