-- Create, configure, delete and describe an app.
--
-- verb
--   create (nonce, nodes or hosted, transient, policy, locks, journalMaxBytes, shape, types,
--           slots, isFlat, entries)
--       leaves an existing app as it is. For a large tree, `stage`, `root` and `size` replace
--       `nodes`: see `stage.lua`
--   delete (epoch)   only the app that the caller saw, so that a resend spares its successor
--   configure (settings, epoch, version)   likewise, and only the version of the settings that the
--       caller saw; answers `isStale` if it came too late. False takes a setting away
--   describe | agents | writers (offset, limit) | locks (limit)
--
-- The redirect `again` means that a deletion has more batches to go.
local deletion = require('session/deletion')
local entries = require('tree/entries')
local journal = require('journal/journal')
local locks = require('session/locks')
local migration = require('migration')
local positions = require('tree/positions')
local sessions = require('session/sessions')
local stored = require('tree/stored')
local structure = require('tree/structure')

local MOST_AGENTS = 1000

local verbs = {}

local function take_staged_tree()
  if call('HLEN', request.stage .. 'links') ~= request.size then return false end
  for _, name in ipairs(stored.KEY_NAMES) do
    call('RENAME', request.stage .. name, PREFIX .. name)
    call('PERSIST', PREFIX .. name)
  end
  return true
end

function verbs.create()
  if deletion.advance() then return { redirect = 'again' } end
  if app then return { created = app.nonce == request.nonce } end
  if request.stage and not take_staged_tree() then return { redirect = 'stage' } end
  local nodes, clock = request.nodes, call('TIME')
  -- The epoch tells this app's cursors from those of an earlier one with its name.
  app = {
    epoch = clock[1] .. string.format('%06d', tonumber(clock[2])),
    createdAt = now,
    nonce = request.nonce,
    hosted = request.hosted,
    root = nodes and nodes[1] or request.root,
    shape = request.shape,
    types = request.types,
    isFlat = request.isFlat or nil,
    policy = request.policy,
    locks = request.locks,
    journalMaxBytes = request.journalMaxBytes or limits.journal_max_bytes,
  }
  call('HSET', META, 'format', FORMAT)
  if request.slots then call('HSET', META, 'slots', pack(request.slots)) end
  save_app()
  call('PERSIST', sessions.deadlines)
  if request.transient then call('HSET', META, 'goneAt', now + limits.session_ttl) end
  if nodes then
    structure.add_subtree(nodes, NONE, NONE, '', positions.nth(0))
    stored.flush()
  end
  if request.entries then call('HSET', META, 'entries', request.entries) end -- a staged tree is not counted
  return { created = true }
end

function verbs.delete()
  if app and app.epoch == request.epoch then deletion.begin() end
  return { redirect = deletion.advance() and 'again' or nil, deleted = true }
end

-- `app.revision` is the version of its settings, and not the revision of its tree.
function verbs.configure()
  if request.epoch == app.epoch and request.version == app.revision then
    proceed_when_full()
    migration.advance()
    for name, value in pairs(request.settings) do
      app[name] = value or nil
    end
    app.revision = (app.revision or 0) + 1
    save_app()
  end
  for name, value in pairs(request.settings) do
    if (app[name] or false) ~= value then return { isStale = true } end
  end
  return { isStale = false }
end

function verbs.describe()
  return {
    epoch = app.epoch,
    version = app.revision,
    createdAt = app.createdAt,
    policy = app.policy,
    shape = app.shape,
    rootId = app.root,
    hosted = app.hosted or false,
    appName = app.hosted and call('HGET', META, 'appName') or nil,
    online = not app.hosted or call('EXISTS', PREFIX .. 'host') == 1,
    components = not app.hosted and call('HLEN', PREFIX .. 'links') - entries.count() or nil,
    sessions = call('ZCARD', sessions.deadlines),
    locks = call('ZLEXCOUNT', locks.key, '-', '(' .. SEP),
    lockRule = app.locks,
    journalEntries = call('XLEN', journal.key),
    journalBytes = journal.bytes(),
    journalMaxBytes = app.journalMaxBytes,
    lastEntry = journal.last,
    revision = journal.revision,
  }
end

-- Those in the journal's index, which is read by skipping from one name to the next.
function verbs.agents()
  local agents, noted, segments = {}, {}, journal.closed_segments()
  segments[#segments + 1] = { journal.segment }
  for _, segment in ipairs(segments) do
    local agent = ''
    while agent and #agents < MOST_AGENTS do
      local from = agent == '' and '[a' or '(a' .. agent .. SEP .. SEP
      local member =
        call('ZRANGEBYLEX', journal.index_key(segment[1]), from, '(b', 'LIMIT', '0', '1')[1]
      agent = member and match(member, '^a([^\255]*)')
      if agent and not noted[agent] then
        noted[agent], agents[#agents + 1] = true, agent
      end
    end
  end
  return { agents = agents }
end

function verbs.writers()
  local writers = {}
  for _, writer in
    ipairs(call('ZRANGE', sessions.deadlines, request.offset, request.offset + request.limit - 1))
  do
    local state, key = sessions.live_state(writer), sessions.key_of(writer)
    if state then
      local is_open = state.open and state.openUntil > now
      writers[#writers + 1] = {
        writer = writer,
        expiresAt = state.expires,
        lastWriteAt = state.wroteAt,
        openTxId = is_open and state.open or nil,
        timedOutTxId = not is_open and state.open or state.timedOut,
        committed = call('LLEN', key .. ':undo'),
        redo = call('LLEN', key .. ':redo'),
        locks = sessions.holds_locks(state)
            and call('ZLEXCOUNT', locks.key, locks.owned_by(writer))
          or 0,
      }
    end
  end
  return { writers = writers }
end

function verbs.locks()
  local held, states = {}, {}
  for _, lock in
    ipairs(call('ZRANGEBYLEX', locks.key, '-', '(' .. SEP, 'LIMIT', '0', request.limit))
  do
    local writer, joined = locks.split(lock)
    if states[writer] == nil then states[writer] = sessions.live_state(writer) end
    if sessions.holds_locks(states[writer]) then
      local path = {}
      for id in string.gmatch(joined, '[^\255]+') do
        path[#path + 1] = id
      end
      held[#held + 1] =
        { writer = writer, path = path, expiresAt = sessions.locks_end(states[writer]) }
    end
  end
  return { locks = held }
end

return function()
  if not app and request.verb ~= 'create' and request.verb ~= 'delete' then
    return { reason = 'unknown-app' }
  end
  return verbs[request.verb]()
end
