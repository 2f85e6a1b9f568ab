-- Where subtree locks are kept.
--
-- A lock is its component's path joined by SEP, then SEP twice and the writer. HELD maps the id to
-- it, for checking ancestors. LOCKS holds it in a lexical set, where all locks beneath a path are
-- one range; it also holds SEP, writer, SEP, id, where all locks of a writer are one range.
-- Ids that went with a removed subtree are reserved, so that it can come back: HELD has a lock
-- without a path for each, and LOCKS has them under the writer with RESERVED after it.
-- A lock lasts as long as its writer's `locksUntil`.

local LOCKS_PER_CALL = 1000 -- how many one script clears: a few milliseconds' worth
local RESERVED = '!' -- escaped in every writer's name

local HELD, LOCKS
local tidied -- how many locks and ops this call has cleared away, for the sweep's budget
on_app(function() HELD, LOCKS = PREFIX .. 'held', PREFIX .. 'locks' end)
on_call(function() tidied = 0 end)

local function split_lock(lock)
  local at = find(lock, '\255\255', 1, true)
  return sub(lock, at + 2), sub(lock, 1, at - 1)
end

local function unlist_lock(id, lock)
  local writer, path = split_lock(lock)
  call('ZREM', LOCKS, lock, SEP .. writer .. (path == '' and RESERVED or '') .. SEP .. id)
end

-- The range of LOCKS that lists what `owner` has.
local function owned_by(owner)
  local prefix = SEP .. owner .. SEP
  return '[' .. prefix, '(' .. prefix .. SEP
end

local function release(owner)
  local from, to = owned_by(owner)
  local room = math.max(math.floor(LOCKS_PER_CALL - tidied), 0)
  local ids = call('ZRANGEBYLEX', LOCKS, from, to, 'LIMIT', '0', room + 1)
  local left = #ids > room and table.remove(ids)
  if #ids == 0 then return 0, left end
  local held, locks = {}, {}
  for i = 1, #ids do ids[i] = sub(ids[i], #owner + 3) end
  prefetch(held, HELD, ids)
  for i = 1, #ids do locks[i] = held[ids[i]] end
  call('ZREMRANGEBYLEX', LOCKS, from, left and '(' .. left or to)
  call_batched('ZREM', LOCKS, locks)
  call_batched('HDEL', HELD, ids)
  tidied = tidied + #ids
  return #ids, left
end

-- How many went, and a redirect if some are left. The script then answers with that and goes no
-- further, so nobody acts on a half-cleared set: the caller sends the same request again.
local function release_locks(writer)
  local count, _, left = 0, release(writer .. RESERVED)
  if not left then count, left = release(writer) end
  return count, left and {redirect = 'releasing', released = count} or nil
end
