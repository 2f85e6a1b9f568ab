-- Calls about a session as a whole. All but `disconnect` renew it.
--
-- writer
-- onlooker  somebody else is asking, so the session is not renewed
-- bare      needs no app. A session begun without one is `unlisted`, and the sweep must be told of it
-- verb
--   heartbeat | disconnect (id, fingerprint)
--   list (full)   attaches the open transaction, the undo stack and the redo stack. Large
--                 transactions come in outline, unless `full`
--   find (txId)   attaches a committed transaction, from the writer's stack or from the journal
--   remember (id, fingerprint, answer)   the receipt of a request that is carried out elsewhere. The
--                 first `answer` stands, unless a later one is `final`. `lasting` is as for a write.
--                 For a method call, `unlock` frees what was locked if the tree then refused it,
--                 and otherwise `unrecorded` is noted in the open transaction
local locks = require('session/locks')
local lookup = require('journal/lookup')
local migration = require('migration')
local open = require('session/open')
local sessions = require('session/sessions')
local stacks = require('session/stacks')

local reads, writes = {}, {}

function reads.heartbeat()
  return { now = now }
end

function reads.list(session)
  local records, answer = {}, { open = 0, shape = app and app.shape }
  if session.state.open then
    local head, body = open.read(session)
    records[1], answer.open = pack(head) .. body, 1
  end
  for _, stack in ipairs({ 'undo', 'redo' }) do
    local stacked = stacks.records(session, stack)
    for _, record in ipairs(stacked) do
      if request.full then
        local head, body = stacks.read(session, record)
        record = pack(head) .. body
      end
      records[#records + 1] = record
    end
    answer[stack] = #stacked
  end
  return answer, records
end

function reads.find(session)
  local record = stacks.find(session, 'undo', request.txId)
  if record then
    local head, body = stacks.read(session, record)
    return { writer = session.writer, shape = app.shape }, { pack(head) .. body }
  end
  local header, body, is_taken_back = lookup.transaction(request.txId)
  if not header then return lookup.not_found() end
  if is_taken_back or not header[HEAD][COMMITTED_AT] then
    return { reason = 'transaction-not-found', lastEvent = header[EVENT] }
  end
  return { writer = header[WRITER], shape = app.shape }, { pack(header[HEAD]) .. body }
end

function writes.disconnect(session)
  local receipt = request.id and (session.receipt or lookup.find_lasting_receipt())
  if receipt then return sessions.first_answer(session, receipt) end
  local answer = sessions.let_go(session)
  if answer.redirect then
    sessions.touch(session)
    return answer
  end
  migration.advance()
  open.forget_timeout(session)
  answer.swept = session.exists or false
  if session.exists then
    local head = open.drop(session, 'abort')
    if head then
      answer.txId, answer.kept = head[TX_ID], head[COUNT]
    end
    sessions.retire(session)
  end
  if request.id then lookup.keep_lasting_receipt(answer) end
  return answer
end

function writes.remember(session)
  local first = session.receipt or request.lasting and lookup.find_lasting_receipt()
  if first and not request.final then return sessions.first_answer(session, first) end
  proceed_when_full()
  migration.advance()
  sessions.renew(session)
  if request.unlock then locks.release_one(request.writer, request.unlock) end
  -- A method's provisional receipt names the transaction that was open when it was admitted.
  local admitted_in = request.unrecorded
    and first
    and decode(sub(first, #request.fingerprint + 1)).txId
  if admitted_in and admitted_in == session.state.open then
    open.note_unrecorded(session, request.unrecorded)
  end
  request.answer.now, request.answer.unlisted = now, not app and not session.exists or nil
  -- Scopes go on covering a page's archives and jobs by this name after a reload.
  if not (request.bare or request.final) and app.hosted then
    request.answer.appName = call('HGET', META, 'appName') or nil
  end
  if request.lasting then lookup.keep_lasting_receipt(request.answer) end
  return sessions.answer_once(session, request.answer)
end

return function()
  if not app and not request.bare then return { reason = 'unknown-app' } end
  local session, instead = (writes[request.verb] and sessions.load or sessions.look_at)(
    request.writer,
    request.id
  )
  if not session then return instead end
  if writes[request.verb] then return writes[request.verb](session) end

  if not request.onlooker then
    sessions.touch(session)
  elseif session.ended and session.exists then
    sessions.save(session)
  end
  return reads[request.verb](session)
end
