-- What every script of an app starts from.
--
-- KEYS[1]  the app's hash; every other key shares its prefix, and so its cluster slot
-- KEYS[2]  a key that never exists: Redis Cluster then holds the script back for the whole of a
--          slot migration, instead of running it on half of the app's keys
-- ARGV[1]  the request, a msgpack map
--
-- A script returns one msgpack map: an answer, a refusal (`reason` and details, worded in Python),
-- or a `redirect` that tells the caller what to do first. Users' values are JSON text throughout.
-- The upper-case limits and FORMAT are prepended from the settings.

local call, pack, decode = redis.call, cmsgpack.pack, cmsgpack.unpack
local concat, find, sub = table.concat, string.find, string.sub

local META = KEYS[1]
local PREFIX = sub(META, 1, -5)
local SEP = '\255' -- never part of UTF-8, so no name can contain it

local request = decode(ARGV[1])
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- `unpack` fails at 8,000 items. Even, so that pairs stay together.
local BATCH = 2000

local function call_batched(command, key, args)
  for first = 1, #args, BATCH do
    call(command, key, unpack(args, first, math.min(first + BATCH - 1, #args)))
  end
end

-- Fill `cache` from a hash; a field that does not exist becomes false.
local function prefetch(cache, key, fields)
  local missing, count = {}, 0
  for i = 1, #fields do
    if cache[fields[i]] == nil then
      count = count + 1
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
  call('DEL', KEYS[2])
end

-- `app` is {epoch, root | hosted, policy, ...}, or nil where only bare stacks use the name.
local stored = call('HMGET', META, 'format', 'app', 'journal')
if stored[1] and tonumber(stored[1]) > FORMAT then
  return pack({reason = 'unsupported-format', format = stored[1]})
end
local app = stored[2] and decode(stored[2]) or nil
