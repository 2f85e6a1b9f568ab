-- What every script starts from. The names declared here are visible in every other file.
--
-- keys[1]  the app's hash. Every other key shares its prefix, and so its cluster slot
-- keys[2]  a key that never exists. Redis Cluster then holds the script back for the whole of a
--          slot migration, instead of running it on half of the app's keys
-- args[1]  the request, a msgpack map
-- args[2]  the caller's limits and timers, a msgpack map
-- args[3]  for some scripts, bytes to pass on unread
--
-- A script returns its `main`, which answers with one map: an answer, a refusal (`reason` and
-- details, worded in Python), or a `redirect` that tells the caller what to do first. A list of
-- stored strings may follow the map, for Python to decode. Users' values are always JSON text.
--
-- Loaded as a Redis function, a script is defined once and then serves many calls. So whatever
-- belongs to one call is set in an `on_call` hook, and never where it is declared.

local call, pack, decode = redis.call, cmsgpack.pack, cmsgpack.unpack
-- Redis looks a global up through a metatable, which is slower than a local.
local ipairs, pairs, select, setmetatable, type, unpack =
  ipairs, pairs, select, setmetatable, type, unpack
local math, next, string, tonumber = math, next, string, tonumber
local concat, find, match, sub = table.concat, string.find, string.match, string.sub

local SEP = '\255' -- never part of UTF-8, so no name can contain it
local BATCH = 2000 -- `unpack` fails at 8,000 items; even, so that pairs stay together
local NONE = {} -- never written to

local META, ABSENT, PREFIX, request, enclosure, limits, now
-- `app` is {epoch, root or hosted, policy, ...}, or nil where only bare stacks use the name.
local app, stored_format, stored_counters, stored_migration
local packed_limits, packed_app, decoded_app, has_room, may_pause

local call_hooks, app_hooks = {}, {}
local function on_call(hook)
  call_hooks[#call_hooks + 1] = hook
end

local function read_clock()
  local clock = redis.call('TIME')
  now = clock[1] * 1000 + math.floor(clock[2] / 1000)
end

-- For the names of keys, which change only when the call is for another app than the last.
local function on_app(hook)
  app_hooks[#app_hooks + 1] = hook
end

local function serve(main, keys, args, as_function, is_resumable)
  may_pause = is_resumable
  has_room = as_function -- a full Redis does not start a function
  request, enclosure = decode(args[1]), args[3]
  if keys[1] ~= META then
    META, ABSENT, PREFIX = keys[1], keys[2], sub(keys[1], 1, -5)
    for i = 1, #app_hooks do
      app_hooks[i]()
    end
  end
  if args[2] ~= packed_limits then
    limits, packed_limits = decode(args[2]), args[2]
  end
  read_clock()

  local stored = call('HMGET', META, 'format', 'app', 'journal', 'migration')
  stored_format, stored_counters, stored_migration =
    stored[1] and stored[1] + 0, stored[3], stored[4]
  if stored_format and stored_format > FORMAT then
    return pack({ reason = 'unsupported-format', format = stored[1] })
  end
  if stored[2] ~= packed_app then
    decoded_app, packed_app = stored[2] and decode(stored[2]) or nil, stored[2]
  end
  app = decoded_app
  for i = 1, #call_hooks do
    call_hooks[i]()
  end

  local answer, attachments = main()
  if type(answer) == 'table' then answer = pack(answer) end
  return attachments and { answer, attachments } or answer
end

-- Store `app` after changing it.
local function save_app()
  packed_app = nil -- the write may fail, and the next call must not find the changed table
  call('HSET', META, 'app', pack(app))
end

local function call_batched(command, key, args)
  if #args <= BATCH then return #args > 0 and call(command, key, unpack(args)) end
  for first = 1, #args, BATCH do
    call(command, key, unpack(args, first, math.min(first + BATCH - 1, #args)))
  end
end

-- A full Redis refuses a script at its first write, unless that one is a delete.
local function proceed_when_full()
  if not has_room then call('DEL', ABSENT) end
end

local function refuse_when_full()
  if not has_room then call('SET', ABSENT, '', 'XX') end
end

-- For a call that only reads, and tidies up if it may. Redis refuses every write while it cannot
-- save, or has too few replicas. Any other error is raised: a demoted server's data may be stale.
local function can_write()
  local reply = redis.pcall('DEL', ABSENT)
  if type(reply) ~= 'table' then return true end
  if not (find(reply.err, 'MISCONF') or find(reply.err, 'NOREPLICAS')) then call('DEL', ABSENT) end
  return false
end

-- How many of the numbers 1 to `count` satisfy `holds`, which is true up to some number only.
local function count_while(count, holds)
  local low, high = 0, count
  while low < high do
    local middle = math.ceil((low + high) / 2)
    if holds(middle) then
      low = middle
    else
      high = middle - 1
    end
  end
  return low
end
