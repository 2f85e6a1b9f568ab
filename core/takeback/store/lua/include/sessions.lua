-- A writer's session: its stacks, its timers, and the receipts that make a resent request harmless.
--
-- session:<writer>          hash: format, state, and a receipt for each recent request
-- session:<writer>:earlier  the generation of receipts before that
-- session:<writer>:undo, :redo  lists of transactions, newest last
-- session:<writer>:open     list: the open transaction's head, then its body
--
-- Every timer is a time in `state`, checked whenever the session is loaded. Key expiry and the
-- sweep only clear away what has already ended.
--#include journal
--#include locks

local DEADLINES
on_app(function() DEADLINES = PREFIX .. 'deadlines' end)

-- An open transaction waits a week for the sweep to journal it, so that it can still be reverted.
local OPEN_GRACE = 7 * 86400 * 1000
local MIN_RECEIPTS, MAX_RECEIPTS, RECEIPT_AGE = 1000, 20000, 300 * 1000
local MAX_RECEIPT_BYTES = 8 * 1024 * 1024

local function session_key(writer)
  return PREFIX .. 'session:' .. writer
end

local function live_state(writer)
  local packed = call('HGET', session_key(writer), 'state')
  local state = packed and decode(packed)
  return state and state.expires > now and state
end

local function holds_locks(state)
  return state and (state.locksUntil or 0) > now
end

local function unlink_session(key)
  call('UNLINK', key, key .. ':earlier', key .. ':undo', key .. ':redo', key .. ':open')
end

-- A transaction on the ':undo' or the ':redo' stack, as it is stored.
local function find_on_stack(session, stack, tx_id)
  for i = 1, call('LLEN', session.key .. stack) do
    local record = call('LINDEX', session.key .. stack, -i)
    if select(2, cmsgpack.unpack_one(record, 0))[TX_ID] == tx_id then return record end
  end
  return nil
end

local function read_open(session)
  local parts = call('LRANGE', session.key .. ':open', '0', '-1')
  if #parts == 0 then return nil end
  local head = decode(parts[1])
  head[COUNT] = session.state.openOps or 0
  return head, concat(parts, '', 2)
end

local function forget_open(session)
  local state = session.state
  call('UNLINK', session.key .. ':open')
  state.open, state.openOps, state.openBytes, state.openUntil = nil, nil, nil, nil
end

-- End the open transaction, if there is one, and leave its changes in the tree.
local function drop_open(session, event)
  local head, body = read_open(session)
  if not head then return 0 end
  local ops = decode_ops(body)
  head[COUNT] = #ops
  forget_open(session)
  tidied = tidied + #ops + #body / 1000
  append_entry(event, session.writer, head, body, ops, false)
  return #ops
end

local function retire(session, open_event)
  proceed_when_full()
  drop_open(session, open_event)
  unlink_session(session.key)
  call('ZREM', DEADLINES, session.writer)
  append_entry('retire', session.writer, false, '', {}, false)
  session.state, session.exists, session.receipt = {}, false, nil
end

-- A writer gives up its locks. The count runs on from slice to slice.
local function let_go(session)
  proceed_when_full()
  local state, count, unfinished = session.state, release_locks(session.writer)
  count = count + (state.released or 0)
  state.released = unfinished and count
  if not unfinished then state.locksUntil = nil end
  return unfinished or {released = count}
end

-- The session with every timer that has run out applied. `ended` counts what that cleared.
-- Or nil, and the reply to give instead.
local function load_session(writer, request_id)
  local key, field = session_key(writer), 'r' .. (request_id or '')
  local row = call('HMGET', key, 'format', 'state', field)
  if row[1] and row[1] + 0 > FORMAT then
    return nil, {reason = 'unsupported-format', format = row[1]}
  end
  local state = row[2] and decode(row[2]) or {}
  local session = {writer = writer, key = key, state = state, exists = row[2] and true}
  if not row[2] or state.expires <= now then
    if row[2] or call('ZSCORE', DEADLINES, writer) then
      local released, unfinished = release_locks(writer)
      if unfinished then return nil, unfinished end
      retire(session, 'timeout')
      session.ended = {retired = 1, released = released}
    end
    return session
  end
  if state.locksUntil and not holds_locks(state) then
    local released, unfinished = release_locks(writer)
    if unfinished then return nil, unfinished end
    state.locksUntil, state.released, session.ended = nil, nil, {released = released}
  end
  if state.open and state.openUntil <= now then
    state.timedOut, session.ended = state.open, session.ended or {}
    session.ended.timedOut = 1
    drop_open(session, 'timeout')
  end
  local receipt = request_id and (row[3] or state.earlier and call('HGET', key .. ':earlier', field))
  if receipt then session.receipt = receipt end
  return session
end

-- Any call does this.
local function renew(session)
  local state = session.state
  state.expires = now + SESSION_TTL
  if state.expires > (state.keysUntil or 0) then
    -- Keys outlive their session by a moment, so that most calls need not renew them.
    state.keysUntil = state.expires + math.floor(math.min(1000, SESSION_TTL / 8))
    session.extend = true
  end
end

-- Only a write or a begin does this.
local function note_activity(session, took_locks)
  local state = session.state
  if took_locks or state.locksUntil then state.locksUntil = now + LOCK_TTL end
  if state.open then state.openUntil = now + TRANSACTION_TIMEOUT end
end

local function save_session(session, request_id, receipt)
  local key, state = session.key, session.state
  -- The sweep files a session again if it comes too early, so only an earlier time is written.
  local due = math.min(state.expires, state.locksUntil or math.huge, state.openUntil or math.huge)
  if due < (state.due or math.huge) then
    state.due = due
    call('ZADD', DEADLINES, due, session.writer)
  end
  if receipt then
    local count, bytes, since = state.receipts or 0, state.bytes or 0, state.since or now
    if count >= MAX_RECEIPTS or bytes >= MAX_RECEIPT_BYTES
      or count >= MIN_RECEIPTS and now - since >= RECEIPT_AGE then
      call('UNLINK', key .. ':earlier')
      call('RENAME', key, key .. ':earlier')
      count, bytes, since, state.earlier, session.extend = 0, 0, now, true, true
    end
    state.receipts, state.bytes, state.since = count + 1, bytes + #receipt, since
    call('HSET', key, 'state', pack(state), 'r' .. request_id, receipt)
  else
    call('HSET', key, 'state', pack(state))
  end
  if session.extend then
    call('HSET', key, 'format', FORMAT)
    for _, suffix in ipairs({'', ':earlier', ':undo', ':redo'}) do
      call('PEXPIREAT', key .. suffix, state.keysUntil)
    end
    call('PEXPIREAT', key .. ':open', state.keysUntil + OPEN_GRACE)
    if not app then -- the sweep may never hear of this name
      call('PEXPIREAT', DEADLINES, state.keysUntil + OPEN_GRACE, 'NX')
      call('PEXPIREAT', DEADLINES, state.keysUntil + OPEN_GRACE, 'GT')
    end
  end
end

-- Renew a session for a call that only reads or frees. Such a call starts none.
local function touch(session)
  if not session.exists then return end
  proceed_when_full()
  renew(session)
  save_session(session)
end

-- A receipt is the request's fingerprint and its packed answer.
local function first_answer(session, receipt)
  touch(session)
  if sub(receipt, 1, #request.fingerprint) ~= request.fingerprint then
    return pack({reason = 'request-id-reused'})
  end
  return sub(receipt, #request.fingerprint + 1)
end

local function answer_once(session, answer)
  local packed = pack(answer)
  save_session(session, request.id, request.fingerprint .. packed)
  return packed
end
