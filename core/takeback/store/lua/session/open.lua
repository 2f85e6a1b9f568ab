-- A writer's open transaction.
--
-- session:<writer>:open  list: its head, then its body
-- open    sorted set: the writers whose open transaction has written, by its latest journal entry
-- lapsed  hash: writer → a transaction that timed out, and when. The writer is told once, even if
--         its session has ended since
local Hash = require('hash')
local journal = require('journal/journal')
local locks = require('session/locks')
local migration = require('migration')
local ops = require('ops')

local MOST_UNRECORDED = 100

-- An open transaction outlives its session by a week, so that it can still be journalled.
local open = { GRACE = 7 * 86400 * 1000 }
local LAPSED
on_app(function()
  open.key, LAPSED = PREFIX .. 'open', PREFIX .. 'lapsed'
end)

function open.begin(session, head)
  local state = session.state
  call('RPUSH', session.key .. ':open', pack(head))
  state.open, state.openOps, state.openBytes, state.openComponents = head[TX_ID], 0, 0, 0
  session.extend = true
end

-- Its head and body, or nil.
function open.read(session)
  local parts = call('LRANGE', session.key .. ':open', '0', '-1')
  if #parts == 0 then return nil end
  local head = decode(parts[1])
  head[COUNT] = session.state.openOps or 0
  return head, concat(parts, '', 2)
end

-- A refusal, unless that much more fits into the open transaction, or into a new one.
function open.check_room(state, count, bytes)
  if (state.openOps or 0) + count > limits.max_ops_per_transaction then
    return { reason = 'max-ops-per-transaction' }
  elseif (state.openBytes or 0) + bytes > limits.max_transaction_bytes then
    return { reason = 'max-transaction-bytes' }
  end
  return nil
end

function open.add(session, count, body, components)
  local state = session.state
  call('RPUSH', session.key .. ':open', body)
  state.openOps, state.openBytes = state.openOps + count, state.openBytes + #body
  state.openComponents = (state.openComponents or 0) + components
  if not state.bare then call('ZADD', open.key, journal.next(), session.writer) end
end

-- A call that was made during the transaction, and that taking it back will not cover.
function open.note_unrecorded(session, unrecorded)
  local key = session.key .. ':open'
  local head = decode(call('LINDEX', key, '0'))
  local calls = head[UNRECORDED] or {}
  if #calls < MOST_UNRECORDED then calls[#calls + 1] = unrecorded end
  ops.set_field(head, UNRECORDED, calls)
  call('LSET', key, '0', pack(head))
end

function open.forget(session)
  local state = session.state
  call('UNLINK', session.key .. ':open')
  call('ZREM', open.key, session.writer)
  state.open, state.openOps, state.openBytes, state.openComponents = nil, nil, nil, nil
  state.openUntil = nil
end

-- End it, if there is one, and leave its changes in the tree. Returns its head.
function open.drop(session, event)
  local head, body = open.read(session)
  if not head then return nil end
  local made = ops.decode(body)
  head[COUNT] = #made
  migration.advance()
  open.forget(session)
  locks.tidied = locks.tidied + #made + #body / 1000
  journal.append(event, session.writer, head, body, made, false)
  return head, made
end

function open.time_out(session)
  local head, made = open.drop(session, 'timeout')
  if not head then return end
  session.state.timedOut = head[TX_ID]
  if not app or session.state.bare or ops.are_bare(made) then return end
  Hash.thin_out(LAPSED, 4, function(packed)
    return select(2, decode(packed)) + open.GRACE < now
  end)
  call('HSET', LAPSED, session.writer, pack(head[TX_ID], now))
  call('PEXPIRE', LAPSED, open.GRACE)
end

-- The transaction that timed out in an earlier session of this writer, if it has not been told.
function open.lapsed(writer)
  local packed = call('HGET', LAPSED, writer)
  return packed and (decode(packed)) or nil
end

function open.forget_timeout(session)
  if session.state.timedOut then call('HDEL', LAPSED, session.writer) end
  session.state.timedOut = nil
end

-- A writer hears once that its transaction has timed out.
function open.report_timeout(session)
  local tx_id = session.state.timedOut
  if not request.dry then open.forget_timeout(session) end
  return tx_id and { reason = 'transaction-timed-out', txId = tx_id }
end

return open
