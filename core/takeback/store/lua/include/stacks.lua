-- The stack transitions, shared by the tools and the bare stacks.
--
--   open → committed ⇄ undone        aborted, timedOut and a rollback end an open one
--#include sessions

local function push(session, stack, record)
  local key = session.key .. stack
  local depth = call('RPUSH', key, record)
  if depth == 1 then
    call('PEXPIREAT', key, session.state.keysUntil)
  elseif depth > MAX_STACK_DEPTH then
    call('LTRIM', key, -MAX_STACK_DEPTH, '-1')
  end
end

local function push_committed(session, head, body)
  head[COMMITTED_AT] = now
  push(session, ':undo', pack(head) .. body)
  if session.state.undone then
    session.state.undone = nil
    call('UNLINK', session.key .. ':redo')
  end
end

-- The transaction that an `undo` or a `redo` would take.
local function top(session, verb)
  local record = call('LINDEX', session.key .. ':' .. verb, '-1')
  if record then return split_transaction(record) end
  return nil
end

local function cross_over(session, verb, head, body)
  push(session, verb == 'undo' and ':redo' or ':undo', pack(head) .. body)
  call('RPOP', session.key .. ':' .. verb)
  session.state.undone = true
end

-- Whether `count` more ops of `bytes` fit into the open transaction, or into a new one.
local function check_room(state, count, bytes)
  if (state.openOps or 0) + count > MAX_OPS_PER_TRANSACTION then
    return {reason = 'max-ops-per-transaction'}
  elseif (state.openBytes or 0) + bytes > MAX_TRANSACTION_BYTES then
    return {reason = 'max-transaction-bytes'}
  end
  return nil
end

local function add_to_open(session, count, body)
  local state = session.state
  call('RPUSH', session.key .. ':open', body)
  state.openOps, state.openBytes = state.openOps + count, state.openBytes + #body
end

-- A writer hears once that its transaction has timed out.
local function report_timeout(state)
  local tx_id = state.timedOut
  if not request.dry then state.timedOut = nil end
  return tx_id and {reason = 'transaction-timed-out', txId = tx_id}
end
