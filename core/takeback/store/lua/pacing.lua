-- A long write pauses now and then, so that Redis can serve other apps. `prelude/library.lua` keeps
-- it meanwhile. Only a function can pause, and a hosted tree's calls do not.
--
-- The write must still be atomic. While its ops run it only fills caches. When it goes on to store
-- them, its commands are held back, and run together in the last slice.

local SLICE = 2000 -- ops or components between two pauses: a tenth of a second at most

-- The scripts use no reply of these. Any command that is in neither list ends the pausing.
local CAN_WAIT = { HSET = true, HDEL = true, ZADD = true, ZREM = true, XADD = true }
local READS = { HGET = true, HMGET = true, ZRANGEBYLEX = true, XLEN = true }

local pacing = {}
local session_key, work, is_long -- without `session_key` there are no pauses
local held_back, written -- by key, `written` has the set of the held-back commands' arguments
on_call(function()
  session_key = nil
end)

function pacing.begin(session, op_count)
  session_key, work, is_long = may_pause and not app.hosted and session.key, 0, op_count > SLICE
end

-- A long write pauses here. This and `note` may be called only where nothing is half written, and
-- not in a callback from C.
function pacing.end_stage()
  if not (session_key and is_long) then return end
  work = 0
  coroutine.yield(nil, session_key)
  read_clock() -- others have seen the old tree until now, so the write must not be dated earlier
end

-- Count work that was done, in ops or components, and pause after a slice of it.
function pacing.note(more)
  if not session_key then return end
  work = work + more
  if work <= SLICE then return end
  is_long = true
  pacing.end_stage()
end

-- Run the commands that were held back. The call does not pause after this.
function pacing.finish()
  session_key = nil
  if not held_back then return end
  local commands = held_back
  call, held_back, written = redis.call, nil, nil
  for _, command in ipairs(commands) do
    call(unpack(command))
  end
end

local function reads_what_is_held_back(command, key, ...)
  if not written[key] then return false end
  for _, field in ipairs(command == 'HMGET' and { ... } or NONE) do
    if written[key][field] then return true end
  end
  return command ~= 'HMGET'
end

-- Stands in for `call` while a long write stores.
local function hold_back(command, key, ...)
  if CAN_WAIT[command] then
    local words = { command, key, ... }
    held_back[#held_back + 1], written[key] = words, written[key] or {}
    for i = 3, #words do
      written[key][words[i]] = true
    end
    return
  end
  if not READS[command] or reads_what_is_held_back(command, key, ...) then pacing.finish() end
  return redis.call(command, key, ...)
end

-- Call this before the first write, and `finish` after the last.
function pacing.begin_storing()
  if not (session_key and is_long) then return pacing.finish() end
  call, held_back, written = hold_back, {}, {}
end

return pacing
