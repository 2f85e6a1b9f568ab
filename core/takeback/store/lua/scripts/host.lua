-- A hosted app's lease, mailbox and intent.
--
-- For callers:
--   post (box, wait, deadline; the letter enclosed): queue a call, unless it is queued or
--     answered already. Redirects `no-host`.
--   withdraw (box, deadline; the letter)
-- For the host, each with its `fence`, and redirected `fenced` once another has the lease:
--   lease (transient, next): renew it, or take it under the `next` fence; redirects `taken`. A page
--     gives its `appName`, and how long its history is `keptFor` once it has closed
--   resign
--   reply (box, length; that many bytes of answer, then the letter, enclosed)
--   intent: close the call in flight to its finish, and answer its steps
--   retreat (step, token): that step has been dealt with. Any `ops` are journalled under `txId`,
--     so that they show and can be reverted: the step itself, if it `stays`
--   kept: subtrees that the target keeps alive, and which of them no stack refers to
--   forget (tokens): those have been destroyed
local journal = require('journal/journal')
local migration = require('migration')
local ops = require('ops')
local sessions = require('session/sessions')
local stacks = require('session/stacks')

local HOST, MAILBOX, INTENT, KEPT
on_app(function()
  HOST, MAILBOX = PREFIX .. 'host', PREFIX .. 'mailbox'
  INTENT, KEPT = PREFIX .. 'intent', PREFIX .. 'kept'
end)

local verbs = {}

function verbs.post()
  if call('EXISTS', PREFIX .. 'reply:' .. request.box) == 1 then return { posted = false } end
  if call('EXISTS', HOST) == 0 then return { redirect = 'no-host' } end
  local deadline = request.deadline or now + request.wait
  local letter = deadline .. ' ' .. enclosure
  proceed_when_full() -- reads travel this way too
  if not call('LPOS', MAILBOX, letter) then call('RPUSH', MAILBOX, letter) end
  call('PEXPIRE', MAILBOX, math.max(request.wait, call('PTTL', MAILBOX)))
  return { deadline = deadline }
end

function verbs.withdraw()
  call('DEL', PREFIX .. 'reply:' .. request.box)
  return { withdrawn = call('LREM', MAILBOX, '0', request.deadline .. ' ' .. enclosure) }
end

function verbs.lease()
  if request.transient and call('HEXISTS', META, 'goneAt') == 0 then
    return { reason = 'not-transient' }
  end
  -- Scopes cover a page by its name, so another name would hand its history to another tenant.
  local first_name = call('HGET', META, 'firstName') or request.appName or ''
  if request.appName and request.appName ~= first_name then return { reason = 'other-app-name' } end
  local holder = call('GET', HOST)
  local fence = holder == request.fence and holder or request.next
  if holder and holder ~= fence then return { redirect = 'taken' } end
  proceed_when_full()
  call('SET', HOST, fence, 'PX', limits.host_lease_ttl)
  if request.transient then
    call('HSET', META, 'goneAt', now + limits.session_ttl, 'firstName', first_name)
  end
  if request.appName then
    call('HSET', META, 'appName', request.appName, 'keptUntil', now + request.keptFor)
  end
  return { fence = fence, epoch = app.epoch }
end

function verbs.resign()
  return { resigned = call('DEL', HOST) }
end

function verbs.reply()
  local key = PREFIX .. 'reply:' .. request.box
  call('DEL', key)
  call('RPUSH', key, sub(enclosure, 1, request.length))
  -- A slow call is posted again while it runs. The copy must not outlast its receipt.
  call('LREM', MAILBOX, '0', sub(enclosure, request.length + 1))
  return { sent = call('PEXPIRE', key, limits.host_lease_ttl) }
end

function verbs.intent()
  call('HDEL', INTENT, 'attempt')
  local steps = {}
  for step = 1, call('HLEN', INTENT) do
    steps[step] = (decode(call('HGET', INTENT, step)))
  end
  return { steps = steps }
end

-- The call never reached its finish, so the stamps are still those from before it.
local function without_new_stamps(made)
  for _, op in ipairs(made) do
    if op[KIND] == 'move' and op[BEFORE] then
      op[AFTER] = { op[BEFORE][1], op[BEFORE][2], op[AFTER][3], false }
    elseif op[KIND] ~= 'remove' and op[AFTER] then
      op[AFTER] = op[BEFORE]
    end
  end
  return made
end

function verbs.retreat()
  local noted, made = call('HGET', INTENT, request.step), request.ops
  call('HDEL', INTENT, request.step)
  if noted and made then
    migration.advance()
    local head = { request.txId, false, false, #made }
    journal.append(
      'abort',
      select(2, decode(noted)),
      head,
      pack(without_new_stamps(made)),
      made,
      request.stays
    )
  end
  if request.token then call('HDEL', KEPT, request.token) end
  return { step = request.step }
end

local function transactions_of(writer)
  local session, tx_ids = sessions.load(writer), {}
  -- Its locks take more calls to clear. What is kept for it can wait until then.
  if not session then
    return setmetatable(tx_ids, {
      __index = function()
        return true
      end,
    })
  end
  if session.ended and session.exists then sessions.save(session) end
  if session.state.open then tx_ids[session.state.open] = true end
  for _, stack in ipairs({ 'undo', 'redo' }) do
    for _, record in ipairs(stacks.records(session, stack)) do
      tx_ids[ops.head_of(record)[TX_ID]] = true
    end
  end
  return tx_ids
end

function verbs.kept()
  local fields, kept, on_stacks = call('HGETALL', KEPT), {}, {}
  for i = 1, #fields, 2 do
    local id, writer, tx_id = decode(fields[i + 1])
    on_stacks[writer] = on_stacks[writer] or transactions_of(writer)
    kept[#kept + 1] = { fields[i], id, on_stacks[writer][tx_id] or false }
  end
  return { kept = kept }
end

function verbs.forget()
  call_batched('HDEL', KEPT, request.tokens)
  return { forgotten = #request.tokens }
end

return function()
  if not app then return { reason = 'unknown-app' } end
  if not app.hosted then return { reason = 'not-hosted' } end
  if
    request.fence
    and request.verb ~= 'lease'
    and request.verb ~= 'reply'
    and call('GET', HOST) ~= request.fence
  then
    return { redirect = 'fenced' }
  end
  return verbs[request.verb]()
end
