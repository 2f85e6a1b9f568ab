-- Plans for the calls that run a recorded transaction again, one way or the other.
local later_work = require('change/later_work')
local ops = require('ops')

local recorded = {}

-- A transaction's ops, or nil and a refusal.
function recorded.ops_of(body)
  local list = ops.decode(body)
  if ops.are_bare(list) then return nil, { reason = 'bare-transaction' } end
  return list
end

-- `redoing` is the id of the transaction, if this is a redo that need not find the very values that
-- its undo left.
function recorded.plan(head, list, redoing)
  return {
    ops = list,
    tx_id = head[TX_ID],
    head = head,
    is_recorded = true,
    guard = later_work(redoing),
    source = head[TX_ID] .. '/' .. #list,
  }
end

return recorded
