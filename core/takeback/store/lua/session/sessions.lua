-- A writer's session: its timers, and the receipts that make a resent request harmless. A receipt
-- is a request's fingerprint and the answer that it got.
--
-- session:<writer>          hash: format, state, and a receipt for each recent request
-- session:<writer>:earlier  the generation of receipts before that
-- deadlines                 sorted set: writers, by when one of their timers runs out
--
-- Every timer is a time in `state`, checked whenever the session is loaded. Key expiry and the
-- sweep only clear away what has already ended.
local journal = require('journal/journal')
local locks = require('session/locks')
local migration = require('migration')
local open = require('session/open')

local MIN_RECEIPTS, MAX_RECEIPTS, RECEIPT_AGE = 1000, 20000, 300 * 1000
local MAX_RECEIPT_BYTES = 8 * 1024 * 1024
local SUFFIXES = { '', ':earlier', ':undo', ':redo', ':bodies' }
local SESSIONS_PER_CALL = 100 -- a few milliseconds' worth; twenty locks or ops count as one

local sessions = {}
local DEADLINES
on_app(function()
  DEADLINES = PREFIX .. 'deadlines'
  sessions.deadlines = DEADLINES
end)

function sessions.key_of(writer)
  return PREFIX .. 'session:' .. writer
end

function sessions.live_state(writer)
  local packed = call('HGET', sessions.key_of(writer), 'state')
  local state = packed and decode(packed)
  return state and state.expires > now and state
end

-- When a writer's locks end, or nil if it has none. An open transaction keeps them.
function sessions.locks_end(state)
  if not (state and state.locksUntil) then return nil end
  local kept_until = not state.bare and state.openUntil or 0
  if app and app.locks == 'transaction' then return math.min(kept_until, state.expires) end
  return math.min(math.max(state.locksUntil, kept_until), state.expires)
end

function sessions.holds_locks(state)
  return (sessions.locks_end(state) or 0) > now
end

function sessions.unlink(key)
  call(
    'UNLINK',
    key,
    key .. ':earlier',
    key .. ':undo',
    key .. ':redo',
    key .. ':bodies',
    key .. ':open'
  )
end

function sessions.retire(session)
  migration.advance()
  sessions.unlink(session.key)
  call('ZREM', DEADLINES, session.writer)
  journal.append('retire', session.writer, false, '', NONE, false)
  session.state, session.exists, session.receipt = {}, false, nil
end

-- A writer gives up its locks. The count runs on from slice to slice.
function sessions.let_go(session)
  proceed_when_full()
  local state, count, unfinished = session.state, locks.release(session.writer)
  count = count + (state.released or 0)
  state.released = unfinished and count
  if not unfinished then state.locksUntil = nil end
  return unfinished or { released = count }
end

-- These two note what they cleared in `session.ended`. They return a redirect if there is more.
local function end_session(session)
  proceed_when_full()
  local released, unfinished = locks.release(session.writer)
  if unfinished then return unfinished end
  open.time_out(session)
  sessions.retire(session)
  session.ended = { retired = 1, released = released }
end

local function apply_timers(session)
  local state = session.state
  if state.locksUntil and not sessions.holds_locks(state) then
    proceed_when_full()
    local released, unfinished = locks.release(session.writer)
    if unfinished then return unfinished end
    state.locksUntil, state.released, session.ended = nil, nil, { released = released }
  end
  if state.open and state.openUntil <= now then
    proceed_when_full()
    open.time_out(session)
    session.ended = session.ended or {}
    session.ended.timedOut = 1
  end
end

-- The session with every timer that has run out applied. Or nil, and the reply to give instead.
function sessions.load(writer, request_id)
  local key, field = sessions.key_of(writer), 'r' .. (request_id or '')
  local row = call('HMGET', key, 'format', 'state', field)
  local format = row[1] and row[1] + 0
  if format and format > FORMAT then
    return nil, { reason = 'unsupported-format', format = row[1] }
  end
  local state = row[2] and decode(row[2]) or {}
  local session = {
    writer = writer,
    key = key,
    state = state,
    exists = row[2] and true,
    format = format,
    extend = false,
  }
  if not row[2] or state.expires <= now then
    local unfinished = (row[2] or call('ZSCORE', DEADLINES, writer)) and end_session(session)
    if unfinished then return nil, unfinished end
    session.state.timedOut = app and open.lapsed(writer)
    return session
  end
  local unfinished = apply_timers(session)
  if unfinished then return nil, unfinished end
  local receipt = request_id
    and (row[3] or state.earlier and call('HGET', key .. ':earlier', field))
  if receipt then session.receipt = receipt end
  return session
end

-- As `load`, for a call that only reads. While Redis refuses writes, what has ended is only hidden.
function sessions.look_at(writer)
  if can_write() then return sessions.load(writer) end
  local state = sessions.live_state(writer)
  if state and state.open and state.openUntil <= now then state.open = nil end
  return {
    writer = writer,
    key = sessions.key_of(writer),
    state = state or {},
    exists = state and true,
    is_read_only = true,
  }
end

-- Any call does this.
function sessions.renew(session)
  local state, ttl = session.state, limits.session_ttl
  state.expires = now + ttl
  if state.expires > (state.keysUntil or 0) then
    -- Keys outlive their session by a moment, so that most calls need not renew them.
    state.keysUntil = state.expires + math.floor(math.min(1000, ttl / 8))
    session.extend = true
  end
end

-- Only a write or a begin does this.
function sessions.note_activity(session, took_locks)
  local state = session.state
  if took_locks or state.locksUntil then state.locksUntil = now + limits.lock_ttl end
  if state.open then state.openUntil = now + limits.transaction_timeout end
end

local function extend_keys(session)
  local key, state = session.key, session.state
  call('HSET', key, 'format', session.format or FORMAT)
  for _, suffix in ipairs(SUFFIXES) do
    call('PEXPIREAT', key .. suffix, state.keysUntil)
  end
  call('PEXPIREAT', key .. ':open', state.keysUntil + open.GRACE)
  if not app then -- the sweep may never hear of this name
    call('PEXPIREAT', DEADLINES, state.keysUntil + open.GRACE, 'NX')
    call('PEXPIREAT', DEADLINES, state.keysUntil + open.GRACE, 'GT')
  end
end

local function make_room_for_receipt(session, bytes)
  local key, state = session.key, session.state
  local count, since = state.receipts or 0, state.since or now
  if
    count >= MAX_RECEIPTS
    or (state.bytes or 0) >= MAX_RECEIPT_BYTES
    or count >= MIN_RECEIPTS and now - since >= RECEIPT_AGE
  then
    call('UNLINK', key .. ':earlier')
    call('RENAME', key, key .. ':earlier')
    count, since, state.bytes, state.earlier, session.extend = 0, now, 0, true, true
  end
  state.receipts, state.bytes, state.since = count + 1, (state.bytes or 0) + bytes, since
end

function sessions.save(session, request_id, receipt)
  local state = session.state
  -- The sweep files a session again if it comes too early, so only an earlier time is written.
  local due = math.min(sessions.locks_end(state) or state.expires, state.openUntil or math.huge)
  if due < (state.due or math.huge) then
    state.due = due
    call('ZADD', DEADLINES, due, session.writer)
  end
  if receipt then
    if session.format ~= FORMAT then
      session.format, session.extend = FORMAT, true
    end
    make_room_for_receipt(session, #receipt)
    call('HSET', session.key, 'state', pack(state), 'r' .. request_id, receipt)
  else
    call('HSET', session.key, 'state', pack(state))
  end
  if session.extend then extend_keys(session) end
end

-- Renew a session for a call that only reads or frees. Such a call starts none.
function sessions.touch(session)
  if not session.exists or session.is_read_only then return end
  proceed_when_full()
  sessions.renew(session)
  sessions.save(session)
end

function sessions.first_answer(session, receipt)
  sessions.touch(session)
  if sub(receipt, 1, #request.fingerprint) ~= request.fingerprint then
    return { reason = 'request-id-reused' }
  end
  return sub(receipt, #request.fingerprint + 1)
end

function sessions.answer_once(session, answer)
  local packed = pack(answer)
  sessions.save(session, request.id, request.fingerprint .. packed)
  return packed
end

-- Apply the timers of one batch of sessions, adding up in `counts` what that cleared. Returns
-- whether there are more, or a refusal.
function sessions.clear_ended(counts)
  local due = call('ZRANGEBYSCORE', DEADLINES, '-inf', now, 'LIMIT', '0', SESSIONS_PER_CALL)
  for number, writer in ipairs(due) do
    proceed_when_full()
    local session, instead = sessions.load(writer)
    if not session and instead.reason then return false, instead end
    for name, count in
      pairs(session and session.ended or { released = instead and instead.released })
    do
      counts[name] = (counts[name] or 0) + count
    end
    if not session then return true end
    if session.exists then
      session.state.due = nil
      sessions.save(session)
    end
    if number + locks.tidied / 20 >= SESSIONS_PER_CALL then return true end
  end
  return false
end

-- A dead agent's open transaction reaches the history when somebody looks, sweep or no sweep.
-- Returns a redirect if the caller must ask again.
function sessions.catch_up()
  return can_write() and sessions.clear_ended({}) and { redirect = 'releasing' } or nil
end

return sessions
