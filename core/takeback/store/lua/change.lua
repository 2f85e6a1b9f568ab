-- Run ops as this requester, then make a stack transition. Whole or not at all.
--
-- writer, id, fingerprint, nonce   who asks, and what makes a resend recognisable
-- verb     write | replay | method (with `ops`), undo | redo | rollback, revert (with `txId`)
-- name, source   of a new transaction; `lasting` keeps its receipt in the journal too
-- force, dry, idMap
-- within   the open transaction that a write must join
-- policy   the policy that the caller has consulted; `expect`, the transaction that it saw
-- decline  a refusal of the caller's own, given unless the request was already answered
-- mode     none: all of it, on the tree in Redis
--          peek: only tell which ops the verb would run
--          rehearse, step, finish: a hosted tree's host, with its `fence`, has the whole call
--          checked, then each group of ops admitted and noted as intent, then the outcome recorded
--
-- Redirects: host (send the call there), policy (consult that one first), again (the stack has
-- changed), fenced (no longer the host), recover (an earlier call's intent is still there), late
-- (the caller has given up), releasing (ended locks are still being cleared).
--#include stacks
--#include primitives

local verb, mode
on_call(function() verb, mode = request.verb, request.mode end)

-- The transaction that the verb takes back or applies again.
local function source_of(session)
  local head, body
  if verb == 'rollback' then
    head, body = read_open(session)
    if not head then return nil, {reason = 'no-open-transaction'} end
  elseif verb == 'revert' then
    local header, taken_back
    header, body, taken_back = find_transaction(request.txId)
    if not header then return nil, {reason = 'transaction-not-found'} end
    if taken_back then return nil, {reason = 'already-undone'} end
    if body == '' then return nil, {reason = 'empty-transaction'} end
    head = header[HEAD]
  else
    head, body = top(session, verb)
    if not head then return nil, {reason = 'nothing-to-' .. verb} end
  end
  return {head = head, body = body}
end

-- What stays on the stack after an undo: the ops as their writer meant them, so that a redo applies
-- those, with the places and subtrees that the undo has just found.
local function refresh(originals, applied)
  for i, op in ipairs(originals) do
    local found = applied[#applied + 1 - i]
    op[SEEN] = found[SEEN]
    if op[KIND] == 'move' then
      op[PATH], op[OLD_PATH], op[OLD_INDEX] = found[OLD_PATH], found[PATH], found[INDEX]
      op[PARENT], op[INDEX] = op[PATH][#op[PATH] - 1], found[OLD_INDEX]
    elseif op[KIND] ~= 'set' then
      op[PATH], op[PARENT], op[INDEX] = found[PATH], found[PARENT], found[INDEX]
      -- A hosted subtree reads back with more than it can be built from.
      if not app.hosted then op[DATA] = found[DATA] end
    end
  end
  return originals
end

local function note_intent(applied, tx_id)
  local intent = PREFIX .. 'intent'
  if request.step == 1 then
    local attempt = call('HGET', intent, 'attempt')
    if attempt ~= request.attempt and call('EXISTS', intent) == 1 then return {redirect = 'recover'} end
    call('HSET', intent, 'attempt', request.attempt, '1', pack(applied, request.writer))
  else
    call('HSET', intent, request.step - 1, pack(request.previous, request.writer),
      request.step, pack(applied, request.writer))
  end
  local op = applied[1]
  if op[KIND] == 'remove' then
    call('HSET', PREFIX .. 'kept', op[TOKEN], pack(op[ID], request.writer, tx_id))
  end
  return {applied = applied}
end

local function clear_intent(applied)
  call('UNLINK', PREFIX .. 'intent')
  for _, op in ipairs(applied) do
    if op[KIND] == 'insert' then call('HDEL', PREFIX .. 'kept', op[TOKEN]) end
  end
end

local function record(session, source, applied, body, answer)
  local writer, head = session.writer, source and source.head
  local event = verb
  if verb == 'undo' then
    cross_over(session, verb, head, pack(refresh(source.ops or decode_ops(source.body), applied)))
  elseif verb == 'redo' then
    cross_over(session, verb, head, body)
  elseif verb == 'rollback' then
    forget_open(session)
  elseif session.state.open then
    add_to_open(session, #applied, body)
    event, head = 'write', {answer.txId, false, false, #applied}
  else
    head = {answer.txId, request.name or false, false, #applied, request.source}
    push_committed(session, head, body)
    if verb == 'write' then event = 'commit' end
  end
  append_entry(event, writer, head, body, applied, true, request.lasting and lasting_receipt(answer))
end

-- Returns the answer, and whether it is only a stage on the way to one.
local function change(session)
  local state, ops, source = session.state, request.ops, nil
  local refusal = request.decline or state.timedOut and report_timeout(state)
  if verb == 'method' and not app.hosted then refusal = {reason = 'not-hosted'} end
  if refusal then return refusal end
  if verb == 'write' and request.within and request.within ~= state.open then
    return {reason = 'block-has-ended', txId = request.within}
  end
  if state.open and (verb ~= 'write' or state.bare) and verb ~= 'rollback' and verb ~= 'method' then
    return {reason = 'transaction-already-open', txId = state.open}
  end

  local tx_id, is_new = state.open or 'tx-' .. request.nonce, true
  if verb ~= 'write' and verb ~= 'replay' and verb ~= 'method' then
    source, refusal = source_of(session)
    if not source then return refusal end
    if verb ~= 'revert' then tx_id, is_new = source.head[TX_ID], false end
    local seen = source.head[TX_ID] .. '/' .. source.head[COUNT]
    if request.expect and request.expect ~= seen then return {redirect = 'again'}, true end
    if not ops then
      source.ops = decode_ops(source.body)
      for _, op in ipairs(source.ops) do
        if op[KIND] == 'bare' then return {reason = 'bare-transaction'} end
      end
      ops = verb == 'redo' and source.ops or invert_all(source.ops)
    end
    if mode == 'peek' then return {applied = ops, expect = seen}, true end
  end
  refusal = is_new and verb ~= 'method' and check_room(state, #ops, 0)
  if refusal then return refusal end

  local applied = ops
  if mode ~= 'finish' then
    applied, refusal = run(ops, source and not request.force, is_new)
  end
  local body = applied and pack(applied)
  refusal = refusal or is_new and verb ~= 'method' and check_room(state, #ops, #body)
  if refusal then
    reset_tree()
    return refusal, refusal.redirect
  end
  if mode == 'step' then return note_intent(applied, tx_id), true end

  local answer = {txId = tx_id, ops = #applied, idMap = renamed}
  for i = 1, verb == 'write' and #applied or 0 do
    if applied[i][KIND] == 'insert' then
      answer.ids = answer.ids or {}
      answer.ids[#answer.ids + 1] = applied[i][ID]
    end
  end
  if request.dry or mode == 'rehearse' then
    reset_tree()
    answer.applied = applied
    return answer, true
  end

  if mode == 'finish' then clear_intent(applied) elseif not facts then flush_tree() end
  local was_held = verb == 'method' and held[applied[1][ID]] and true
  take_locks(applied)
  if verb == 'method' then
    -- The host replaces this with the result. A method must not run twice to find one out.
    answer = {reason = 'outcome-unknown', attempt = request.attempt, wasHeld = was_held}
  else
    record(session, source, applied, body, answer)
  end
  note_activity(session, #applied > 0)
  return answer
end

local function main()
  if not app then return pack({reason = 'unknown-app'}) end
  local session, unreadable = load_session(request.writer, request.id)
  if not session then return pack(unreadable) end

  local receipt = session.receipt or request.lasting and find_lasting_receipt()
  -- A method's receipt may be provisional. Its resend waits its turn at the host, for the final one.
  if receipt and (verb ~= 'method' or request.fence or not app.hosted) then
    return first_answer(session, receipt)
  end

  local redirect
  if app.policy ~= request.policy then
    redirect = 'policy'
  elseif app.hosted and not request.fence and mode ~= 'peek' and not request.decline then
    redirect = 'host'
  elseif request.fence and (call('GET', PREFIX .. 'host') ~= request.fence
    or (mode == 'finish' and #request.ops > 0 or (request.step or 1) > 1)
      and call('HGET', PREFIX .. 'intent', 'attempt') ~= request.attempt) then
    redirect = 'fenced'
  elseif request.deadline and now > request.deadline then
    redirect = 'late'
  end
  if redirect then
    touch(session)
    return pack({redirect = redirect, policy = app.policy})
  end

  if request.dry or mode == 'finish' then proceed_when_full() else refuse_when_full() end
  renew(session)
  local answer, is_stage = change(session)
  if is_stage or request.dry then
    if session.exists then save_session(session) end
    return pack(answer)
  end
  if answer.reason and request.lasting then keep_lasting_receipt(answer) end
  return answer_once(session, answer)
end
