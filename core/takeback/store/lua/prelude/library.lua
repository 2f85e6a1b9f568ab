-- The end of the function library, which runs each call as a coroutine so that a long one can pause.
-- `pacing.lua` says when. Above this, `define` makes a new engine, and NAMES are the functions.
--
-- A paused call has stored nothing of its own work, and waits in Lua's memory for its caller to send
-- the same request again. Redis serves other apps meanwhile. Other writes to the same app are told
-- to wait. If something has changed the app even so, the call starts again, and runs without a pause.
-- So it is always safe to lose a paused call, as a restart or a failover does.

local PATIENCE = 2 -- seconds that a paused call keeps its app's other writes waiting
local MOST_PAUSED = 3 -- each may hold hundreds of megabytes, which `maxmemory` does not count

local idle -- a coroutine with an engine that no call is using
local paused = {} -- by app: {engine, request, session, found, ends}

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

-- Whatever a call has read stays as it is for as long as these do. Others' locks can only go.
local function state_of(meta, session)
  local app = redis.call('HMGET', meta, 'format', 'app', 'journal')
  return cmsgpack.pack(app, redis.call('HGET', session, 'state'))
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

local function is_valid(app)
  return paused[app] and paused[app].found == state_of(app, paused[app].session)
end

local function run(path, keys, args)
  local app, engine, may_pause = keys[1], nil, true
  local earlier = paused[app]
  if earlier and earlier.request == args[1] then
    may_pause = is_valid(app)
    engine, paused[app] = may_pause and earlier.engine, nil
  elseif next(paused) then
    may_pause = drop_abandoned() < MOST_PAUSED
    if is_valid(app) then return cmsgpack.pack({ redirect = 'busy' }) end
  end
  if not engine then
    engine, idle = idle or new_engine(), nil
  end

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
    found = state_of(app, session),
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
