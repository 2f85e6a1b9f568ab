-- The end of the function library, which runs each call as a coroutine so that a long one can pause.
-- `pacing.lua` says when. Above this, `define` makes a new engine, and NAMES are the functions.
--
-- A paused call has stored nothing of its own work, and waits in Lua's memory for its caller to send
-- the same request again, with 'resumed' as args[3]. Redis serves other apps meanwhile. Other writes
-- to the same app are told to wait. If something has changed the app even so, or the caller is late,
-- the call starts again. So it is always safe to lose a paused call, as a restart or a failover does.
-- A call that starts again does not pause, or it might be lost each time.

local PATIENCE = 2 -- seconds that a paused call keeps its app's other writes waiting
local MOST_PAUSED = 3 -- each may hold hundreds of megabytes, which `maxmemory` does not count

local idle -- a coroutine with an engine that no call is using
local paused = {} -- by app's key: {engine, request, session's key, `state_of` at the pause, ends}

-- Redis shows a library none of its API while loading it, so this cannot be done before a call.
local function new_engine()
  local serve, modules = define()
  return coroutine.create(function(path, keys, args, may_pause)
    while true do
      local reply = serve(modules[path], keys, args, true, may_pause)
      path, keys, args, may_pause = coroutine.yield(reply)
    end
  end)
end

local function seconds()
  return tonumber(redis.call('TIME')[1])
end

-- Whatever a call has read stays as it is for as long as these do. Locks come only with a journal
-- entry, but go without one, so they are counted.
local function state_of(meta, session)
  local app = redis.call('HMGET', meta, 'format', 'app', 'journal', 'migration')
  local lock_count = redis.call('HLEN', string.sub(meta, 1, -5) .. 'held')
  return cmsgpack.pack(app, lock_count, redis.call('HGET', session, 'state'))
end

-- Returns how many are left.
local function drop_abandoned()
  local time, count = seconds(), 0
  for app, each in pairs(paused) do
    if each.ends < time then
      paused[app] = nil
    else
      count = count + 1
    end
  end
  return count
end

-- The app's paused call, if it has one that can go on.
local function paused_in(app)
  local found = paused[app]
  if found and found.state == state_of(app, found.session) then return found end
  paused[app] = nil
end

local function run(path, keys, args)
  local can_keep_more = not next(paused) or drop_abandoned() < MOST_PAUSED
  local app, may_pause, engine = keys[1], can_keep_more and args[3] ~= 'resumed', nil
  local earlier = paused_in(app)
  if not earlier then
    engine, idle = idle or new_engine(), nil
  elseif earlier.request == args[1] then
    engine, paused[app] = earlier.engine, nil
  else
    return cmsgpack.pack({ redirect = 'busy' })
  end

  -- An engine yields a reply when it is done, and the key of the call's session when it pauses.
  local has_run, reply, session = coroutine.resume(engine, path, keys, args, may_pause)
  if not has_run then error(reply, 0) end
  if not session then
    idle = engine
    return reply
  end
  paused[app] = {
    engine = engine,
    request = args[1],
    session = session,
    state = state_of(app, session),
    ends = seconds() + PATIENCE,
  }
  return cmsgpack.pack({ redirect = 'paused' })
end

for i = 1, #NAMES do
  local path = 'scripts/' .. NAMES[i]
  redis.register_function(LIBRARY .. '_' .. NAMES[i], function(keys, args)
    return run(path, keys, args)
  end)
end
