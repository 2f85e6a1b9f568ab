-- Take back the requester's open transaction, and end it. See `change/change.lua`.
local change = require('change/change')
local open = require('session/open')
local ops = require('ops')
local recorded = require('change/recorded')

local job = { works_in_open = true, ends_open = true, works_when_full = true }

function job.plan(session)
  local head, body = open.read(session)
  if not head then return nil, { reason = 'no-open-transaction' } end
  local forward, refusal = recorded.ops_of(body)
  if not forward then return nil, refusal end
  return recorded.plan(head, ops.take_back(forward, {}), NONE)
end

function job.record(session, plan, outcome)
  change.journal('rollback', session, plan.head, outcome)
  open.forget(session)
end

return change.main(job)
