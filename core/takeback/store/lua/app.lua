-- Create, change, delete and describe an app.
--
-- verb   create (nonce, policy, and nodes or hosted): leaves an existing app as it is
--        delete (epoch): only the app that the caller saw, so a resend spares its successor
--        set_policy (policy, epoch, revision): likewise; redirects `stale` if it came too late
--        describe | writers (offset, limit) | locks (limit)
--
-- The redirect `again` means that a deletion has more batches to go.
--#include deletion
--#include structure

local verbs = {}

function verbs.create()
  if continue_deletion() then return {redirect = 'again'} end
  if app then return {created = app.nonce == request.nonce} end
  local nodes, clock = request.nodes, call('TIME')
  -- The epoch tells this app's cursors from those of an earlier one with its name.
  app = {epoch = clock[1] .. string.format('%06d', tonumber(clock[2])), createdAt = now,
    nonce = request.nonce, policy = request.policy, hosted = request.hosted, root = nodes and nodes[1]}
  call('HSET', META, 'format', FORMAT, 'app', pack(app))
  call('PERSIST', DEADLINES)
  if request.transient then call('HSET', META, 'goneAt', now + SESSION_TTL) end
  if nodes then
    add_subtree(nodes, {})
    flush_tree()
  end
  return {created = true}
end

function verbs.delete()
  if app and app.epoch == request.epoch then condemn() end
  return {redirect = continue_deletion() and 'again' or nil, deleted = true}
end

function verbs.set_policy()
  if request.epoch == app.epoch and request.revision == app.revision then
    app.policy, app.revision = request.policy, (app.revision or 0) + 1
    call('HSET', META, 'app', pack(app))
  end
  return {redirect = app.policy ~= request.policy and 'stale' or nil, policy = app.policy or false}
end

function verbs.describe()
  local closed = closed_segments()
  local bytes = segment_bytes
  for _, each in ipairs(closed) do bytes = bytes + each[2] end
  return {epoch = app.epoch, revision = app.revision, createdAt = app.createdAt, policy = app.policy, rootId = app.root,
    hosted = app.hosted or false, online = not app.hosted or call('EXISTS', PREFIX .. 'host') == 1,
    components = not app.hosted and call('HLEN', LINKS) or nil, sessions = call('ZCARD', DEADLINES),
    locks = call('ZLEXCOUNT', LOCKS, '-', '(' .. SEP), journalEntries = call('XLEN', JOURNAL),
    journalBytes = bytes, lastEntry = last_entry}
end

function verbs.writers()
  local writers = {}
  for _, writer in ipairs(call('ZRANGE', DEADLINES, request.offset, request.offset + request.limit - 1)) do
    local state, key = live_state(writer), session_key(writer)
    if state then
      writers[#writers + 1] = {writer = writer, expiresAt = state.expires,
        openTxId = state.open and state.openUntil > now and state.open or nil,
        committed = call('LLEN', key .. ':undo'), redo = call('LLEN', key .. ':redo'),
        locks = holds_locks(state) and call('ZLEXCOUNT', LOCKS, owned_by(writer)) or 0}
    end
  end
  return {writers = writers}
end

function verbs.locks()
  local locks, states = {}, {}
  for _, lock in ipairs(call('ZRANGEBYLEX', LOCKS, '-', '(' .. SEP, 'LIMIT', '0', request.limit)) do
    local writer, joined = split_lock(lock)
    if states[writer] == nil then states[writer] = live_state(writer) end
    if holds_locks(states[writer]) then
      local path = {}
      for id in string.gmatch(joined, '[^\255]+') do path[#path + 1] = id end
      locks[#locks + 1] = {writer = writer, path = path,
        expiresAt = math.min(states[writer].locksUntil, states[writer].expires)}
    end
  end
  return {locks = locks}
end

local function main()
  if not app and request.verb ~= 'create' and request.verb ~= 'delete' then
    return pack({reason = 'unknown-app'})
  end
  return pack(verbs[request.verb]())
end
