-- Stack transitions that leave the tree alone.
--
-- writer, id, fingerprint   who asks, and what makes a resend recognisable
-- verb   begin (txId, name) | commit | abort | discard (txId) | release (unlessOpen)
--        for the bare stacks also record (op, fault, lateFault) | timeout | undo | redo
-- bare   needs no app, names the transaction by `txId`, and lets a begin abort an open one
--        Work of the tools is in the tree, so the bare stacks neither join, displace nor move it.
--#include stacks

local verbs = {}

local function require_open(state)
  if state.open and (not request.bare or state.open == request.txId) then return nil end
  return {reason = 'no-open-transaction'}
end

local function require_open_in_time(state)
  local is_meant = not request.bare or state.timedOut == request.txId
  return is_meant and report_timeout(state) or require_open(state)
end

function verbs.begin(session, state)
  if state.open and not (request.bare and state.bare) then
    return {reason = 'transaction-already-open', txId = state.open}
  end
  if state.open then drop_open(session, 'abort') end
  call('RPUSH', session.key .. ':open', pack({request.txId, request.name or false, false, 0}))
  state.open, state.openOps, state.openBytes, state.timedOut = request.txId, 0, 0, nil
  state.bare, session.extend = request.bare, true
  note_activity(session)
  return {txId = request.txId, unlisted = not app and not session.exists or nil}
end

function verbs.record(session, state)
  local body = pack({request.op})
  local refusal = require_open_in_time(state)
    or not state.bare and {reason = 'no-open-transaction'} or request.fault
    or check_room(state, 1, 0) or request.lateFault or check_room(state, 1, #body)
  if refusal then return refusal end
  add_to_open(session, 1, body)
  note_activity(session)
  return {txId = state.open}
end

function verbs.commit(session, state)
  local refusal = require_open_in_time(state)
  if refusal then return refusal end
  local head, body = read_open(session)
  forget_open(session)
  if head[COUNT] == 0 then return {reason = 'empty-transaction'} end
  push_committed(session, head, body)
  append_entry('commit', session.writer, head, body, decode_ops(body), false)
  return {txId = head[TX_ID], ops = head[COUNT]}
end

function verbs.abort(session, state)
  local tx_id = state.open
  return require_open(state) or {txId = tx_id, ops = drop_open(session, request.verb)}
end
verbs.timeout = verbs.abort

function verbs.undo(session)
  local head, body = top(session, request.verb)
  local ops = head and decode_ops(body)
  if not head or ops[1][KIND] ~= 'bare' then return {reason = 'nothing-to-' .. request.verb} end
  cross_over(session, request.verb, head, body)
  return {txId = head[TX_ID], applied = ops}
end
verbs.redo = verbs.undo

function verbs.discard(session)
  for _, stack in ipairs({':undo', ':redo'}) do
    local record = find_on_stack(session, stack, request.txId)
    if record then
      call('LREM', session.key .. stack, '-1', record)
      return {txId = request.txId}
    end
  end
  return {reason = 'transaction-not-found'}
end

function verbs.release(session, state)
  if not (request.unlessOpen and state.open) then return let_go(session) end
  proceed_when_full()
  return {released = 0}
end

local function main()
  if not app and not request.bare then return pack({reason = 'unknown-app'}) end
  local session, unreadable = load_session(request.writer, request.id)
  if not session then return pack(unreadable) end
  if session.receipt then return first_answer(session, session.receipt) end

  renew(session)
  local answer = verbs[request.verb](session, session.state)
  if answer.redirect then
    touch(session)
    return pack(answer)
  end
  if request.bare and not session.exists and request.verb ~= 'begin' then return pack(answer) end
  return answer_once(session, answer)
end
