-- Stack transitions that leave the tree alone.
--
-- writer, id, fingerprint   who asks, and what makes a resend recognisable
-- verb   begin (txId, name, meta) | commit | abort | discard (txId) | release (unlessOpen)
--        for the bare stacks also record (op, fault, lateFault) | timeout | undo | redo
-- bare   needs no app, names the transaction by `txId`, and lets a begin abort an open one.
--        The tools' work is in the tree, so the bare stacks neither join, displace nor move it.
local journal = require('journal/journal')
local migration = require('migration')
local open = require('session/open')
local ops = require('ops')
local sessions = require('session/sessions')
local stacks = require('session/stacks')

local verbs = {}
local NEEDS_ROOM = { begin = true, record = true }

local function require_open(session)
  local state = session.state
  if state.open and (not request.bare or state.open == request.txId) then return nil end
  return { reason = 'no-open-transaction' }
end

local function require_open_in_time(session)
  local is_meant = not request.bare or session.state.timedOut == request.txId
  return is_meant and open.report_timeout(session) or require_open(session)
end

function verbs.begin(session, state)
  if state.open and not (request.bare and state.bare) then
    return { reason = 'transaction-already-open', txId = state.open }
  end
  if state.open then open.drop(session, 'abort') end
  local head = { request.txId, request.name or false, false, 0 }
  ops.set_field(head, TX_META, request.meta)
  open.begin(session, head)
  open.forget_timeout(session)
  state.bare = request.bare
  sessions.note_activity(session)
  return { txId = request.txId, unlisted = not app and not session.exists or nil }
end

function verbs.record(session, state)
  local body = pack({ request.op })
  local refusal = require_open_in_time(session)
    or not state.bare and { reason = 'no-open-transaction' }
    or request.fault
    or open.check_room(state, 1, 0)
    or request.lateFault
    or open.check_room(state, 1, #body)
  if refusal then return refusal end
  open.add(session, 1, body, 0)
  sessions.note_activity(session)
  return { txId = state.open }
end

function verbs.commit(session)
  local refusal = require_open_in_time(session)
  if refusal then return refusal end
  local head, body = open.read(session)
  open.forget(session)
  if head[COUNT] == 0 then
    return { reason = 'empty-transaction', unrecorded = head[UNRECORDED] or nil }
  end
  local made = ops.decode(body)
  stacks.commit(session, head, body, made)
  journal.append('commit', session.writer, head, body, made, false)
  return {
    txId = head[TX_ID],
    ops = head[COUNT],
    unrecorded = head[UNRECORDED] or nil,
    revision = app and journal.revision,
  }
end

function verbs.abort(session)
  local refusal = require_open(session)
  if refusal then return refusal end
  local head = open.drop(session, request.verb)
  return { txId = head[TX_ID], ops = head[COUNT] }
end
verbs.timeout = verbs.abort

function verbs.undo(session)
  local head, body = stacks.top(session, request.verb)
  local made = head and ops.decode(body)
  if not (head and ops.are_bare(made)) then return { reason = 'nothing-to-' .. request.verb } end
  stacks.cross_over(session, request.verb, head, body, made)
  return { txId = head[TX_ID], applied = made }
end
verbs.redo = verbs.undo

function verbs.discard(session)
  for _, stack in ipairs({ 'undo', 'redo' }) do
    local record = stacks.find(session, stack, request.txId)
    if record then
      stacks.discard(session, stack, record)
      return { txId = request.txId }
    end
  end
  return { reason = 'transaction-not-found' }
end

function verbs.release(session, state)
  if request.unlessOpen and state.open then return { released = 0 } end
  return sessions.let_go(session)
end

return function()
  if not app and not request.bare then return { reason = 'unknown-app' } end
  local session, instead = sessions.load(request.writer, request.id)
  if not session then return instead end
  if session.receipt then return sessions.first_answer(session, session.receipt) end

  if NEEDS_ROOM[request.verb] then
    refuse_when_full()
  else
    proceed_when_full()
  end
  migration.advance()
  sessions.renew(session)
  local state = session.state
  local answer = verbs[request.verb](session, state)
  if answer.redirect then
    sessions.touch(session)
    return answer
  end
  if app and app.locks == 'transaction' and state.locksUntil and not state.open then
    sessions.let_go(session)
  end
  if request.bare and not session.exists and request.verb ~= 'begin' then return answer end
  return sessions.answer_once(session, answer)
end
