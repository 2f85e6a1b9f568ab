-- What every script starts from.
--
-- keys[1]  the app's hash; every other key shares its prefix, and so its cluster slot
-- keys[2]  a key that never exists: Redis Cluster then holds the script back for the whole of a
--          slot migration, instead of running it on half of the app's keys
-- args[1]  the request, a msgpack map
-- args[2]  the caller's limits and timers, a msgpack list
-- args[3]  bytes to pass on unread, for some
--
-- A script's `main` returns one msgpack map: an answer, a refusal (`reason` and details, worded in
-- Python), or a `redirect` that tells the caller what to do first. Users' values are JSON text.
--
-- Loaded as a Redis function, a script is defined once and then serves many calls. So whatever
-- belongs to one call is set in an `on_call` hook, and never where it is declared.

local call, pack, decode = redis.call, cmsgpack.pack, cmsgpack.unpack
local concat, find, sub = table.concat, string.find, string.sub

local SEP = '\255' -- never part of UTF-8, so no name can contain it
local BATCH = 2000 -- `unpack` fails at 8,000 items; even, so that pairs stay together

local META, ABSENT, PREFIX, request, enclosure, now
-- `app` is {epoch, root | hosted, policy, ...}, or nil where only bare stacks use the name.
local app, packed_journal
local MAX_STACK_DEPTH, MAX_OPS_PER_TRANSACTION, MAX_REVERSE_PAYLOAD_BYTES, MAX_TRANSACTION_BYTES,
  MAX_TREE_DEPTH, JOURNAL_MAX_BYTES, LOCK_TTL, TRANSACTION_TIMEOUT, SESSION_TTL, HOST_LEASE_TTL
local last_limits, last_app, last_decoded_app

local call_hooks, app_hooks = {}, {}
local function on_call(hook)
  call_hooks[#call_hooks + 1] = hook
end

-- For the names of keys, which change only when the call is for another app than the last.
local function on_app(hook)
  app_hooks[#app_hooks + 1] = hook
end

local function serve(main, keys, args)
  request, enclosure = decode(args[1]), args[3]
  if keys[1] ~= META then
    META, ABSENT, PREFIX = keys[1], keys[2], sub(keys[1], 1, -5)
    for i = 1, #app_hooks do app_hooks[i]() end
  end
  if args[2] ~= last_limits then
    MAX_STACK_DEPTH, MAX_OPS_PER_TRANSACTION, MAX_REVERSE_PAYLOAD_BYTES, MAX_TRANSACTION_BYTES,
      MAX_TREE_DEPTH, JOURNAL_MAX_BYTES, LOCK_TTL, TRANSACTION_TIMEOUT, SESSION_TTL,
      HOST_LEASE_TTL = unpack(decode(args[2]))
    last_limits = args[2]
  end
  local clock = call('TIME')
  now = clock[1] * 1000 + math.floor(clock[2] / 1000)
  local stored = call('HMGET', META, 'format', 'app', 'journal')
  if stored[1] and stored[1] + 0 > FORMAT then
    return pack({reason = 'unsupported-format', format = stored[1]})
  end
  if stored[2] ~= last_app then
    last_decoded_app, last_app = stored[2] and decode(stored[2]) or nil, stored[2]
  end
  app, packed_journal = last_decoded_app, stored[3]
  for i = 1, #call_hooks do call_hooks[i]() end
  return main()
end

local function call_batched(command, key, args)
  if #args <= BATCH then return #args > 0 and call(command, key, unpack(args)) end
  for first = 1, #args, BATCH do
    call(command, key, unpack(args, first, math.min(first + BATCH - 1, #args)))
  end
end

-- Fill `cache` from a hash; a field that does not exist becomes false.
local function prefetch(cache, key, fields)
  local missing, count = nil, 0
  for i = 1, #fields do
    if cache[fields[i]] == nil then
      missing, count = missing or {false, false, false, false}, count + 1
      missing[count] = fields[i]
    end
  end
  for first = 1, count, BATCH do
    local values = call('HMGET', key, unpack(missing, first, math.min(first + BATCH - 1, count)))
    for i = 1, #values do cache[missing[first + i - 1]] = values[i] end
  end
end

-- A full Redis refuses a script at its first write, unless that one is a delete.
local function proceed_when_full()
  call('DEL', ABSENT)
end

local function refuse_when_full()
  call('SET', ABSENT, '', 'XX')
end
