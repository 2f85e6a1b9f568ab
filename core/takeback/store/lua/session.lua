-- Calls about a session as a whole. All but `disconnect` renew it.
--
-- writer   `onlooker`: somebody else is asking, so the session is not renewed
-- verb   heartbeat | disconnect (id, fingerprint)
--        list: the stacks, with ops in outline, or whole if `full`
--        find (txId): a committed transaction, on the writer's stack or in the journal
--        remember (id, fingerprint, answer): the receipt of a request that is carried out in
--        another slot. The first `answer` stands, unless a later one is `final`. `unlock` frees
--        what was locked for a method that the target then refused; `lasting` is as for a write.
-- bare   needs no app; a session begun without one is `unlisted`, and the sweep must be told of it
--#include sessions
--#include lookup
--#include outline

local verbs = {}

function verbs.heartbeat()
  return {now = now}
end

function verbs.disconnect(session)
  local answer = let_go(session)
  if answer.redirect then return answer end
  answer.swept = session.exists or false
  if session.exists then retire(session, 'abort') end
  if request.id then keep_lasting_receipt(answer) end
  return answer
end

function verbs.list(session)
  local function show(head, body)
    return {head, request.full and decode_ops(body) or outline(decode_ops(body))}
  end
  local answer = {open = session.state.open and show(read_open(session))}
  for _, stack in ipairs({'undo', 'redo'}) do
    answer[stack] = call('LRANGE', session.key .. ':' .. stack, '0', '-1')
    for i, record in ipairs(answer[stack]) do answer[stack][i] = show(split_transaction(record)) end
  end
  return answer
end

function verbs.find(session)
  local record = find_on_stack(session, ':undo', request.txId)
  if record then
    local head, body = split_transaction(record)
    return {head = head, applied = decode_ops(body), writer = session.writer}
  end
  local header, body, taken_back = find_transaction(request.txId)
  if not header or taken_back or not header[HEAD][COMMITTED_AT] then
    return {reason = 'transaction-not-found', lastEvent = header and header[EVENT] or nil}
  end
  return {head = header[HEAD], applied = decode_ops(body), writer = header[WRITER]}
end

local function main()
  if not app and not request.bare then return pack({reason = 'unknown-app'}) end
  local session, unreadable = load_session(request.writer, request.id)
  if not session then return pack(unreadable) end

  if request.verb == 'remember' then
    local first = session.receipt or request.lasting and find_lasting_receipt()
    if first and not request.final then return first_answer(session, first) end
    proceed_when_full()
    renew(session)
    local lock = request.unlock and call('HGET', HELD, request.unlock)
    if lock and split_lock(lock) == request.writer then
      unlist_lock(request.unlock, lock)
      call('HDEL', HELD, request.unlock)
    end
    request.answer.now, request.answer.unlisted = now, not app and not session.exists or nil
    if request.lasting then keep_lasting_receipt(request.answer) end
    return answer_once(session, request.answer)
  end

  local receipt = request.id and (session.receipt or find_lasting_receipt())
  if receipt then return first_answer(session, receipt) end
  local answer = verbs[request.verb](session)
  if not request.onlooker then
    touch(session)
  elseif session.ended and session.exists then
    save_session(session)
  end
  return pack(answer)
end
