-- Where subtree locks are kept.
--
-- A lock is its component's path joined by SEP, then SEP twice and the writer. It has no timer of
-- its own, and lasts as long as its writer's session says. The ids inside a removed subtree stay
-- reserved, so that it can come back; their locks have no path.
--
-- held   hash: id → its lock, for checking ancestors
-- locks  lexical set of the locks, where all those beneath a path are one range. It also has SEP,
--        writer, SEP, id for each, where all of one writer's are one range. For a reserved id, the
--        writer is followed by RESERVED
local Hash = require('hash')

local LOCKS_PER_CALL = 1000 -- how many one script clears: a few milliseconds' worth
local RESERVED = '!' -- escaped in every writer's name

-- `tidied` counts the locks and ops that this call has cleared away, for its budget.
local locks = {}
local HELD, LOCKS
on_app(function()
  HELD, LOCKS = PREFIX .. 'held', PREFIX .. 'locks'
  locks.key = LOCKS
end)
on_call(function()
  locks.tidied = 0
end)

-- The writer, and the joined path.
function locks.split(lock)
  local at = find(lock, '\255\255', 1, true)
  return sub(lock, at + 2), sub(lock, 1, at - 1)
end

-- What the lexical set has for a lock: the member that lists it under its writer, and the lock itself
-- unless it has no path.
local function members_for(id, lock)
  local at = find(lock, '\255\255', 1, true)
  if at == 1 then return sub(lock, 2) .. RESERVED .. SEP .. id end
  return sub(lock, at + 1) .. SEP .. id, lock
end

-- Write the changes that were made to a Hash of `held`.
function locks.flush(held)
  if not held.earlier then return end
  local removed, added, count = {}, { '0', false }, 0
  for id, earlier in pairs(held.earlier) do
    if earlier then
      local listing, lock = members_for(id, earlier)
      removed[#removed + 1], removed[#removed + 2] = listing, lock
    end
    local listing, lock = members_for(id, held.values[id])
    added[count + 1], added[count + 2], count = '0', listing, count + 2
    if lock then
      added[count + 1], added[count + 2], count = '0', lock, count + 2
    end
  end
  call_batched('ZREM', LOCKS, removed)
  call_batched('ZADD', LOCKS, added)
  held:flush()
end

-- The range that lists what `owner` has.
function locks.owned_by(owner)
  local prefix = SEP .. owner .. SEP
  return '[' .. prefix, '(' .. prefix .. SEP
end

-- With the ids that are only reserved.
function locks.count_listed(writer)
  return call('ZLEXCOUNT', LOCKS, locks.owned_by(writer))
    + call('ZLEXCOUNT', LOCKS, locks.owned_by(writer .. RESERVED))
end

function locks.are_all_of(writer)
  return call('ZLEXCOUNT', LOCKS, '[' .. SEP, '+') == locks.count_listed(writer)
end

local function release_slice(owner)
  local from, to = locks.owned_by(owner)
  local room = math.max(math.floor(LOCKS_PER_CALL - locks.tidied), 0)
  local ids = call('ZRANGEBYLEX', LOCKS, from, to, 'LIMIT', '0', room + 1)
  local left = #ids > room and table.remove(ids)
  if #ids == 0 then return 0, left end
  for i = 1, #ids do
    ids[i] = sub(ids[i], #owner + 3)
  end
  local held, members = Hash.new(HELD):load(ids), {}
  for i = 1, #ids do
    members[i] = held[ids[i]]
  end
  call('ZREMRANGEBYLEX', LOCKS, from, left and '(' .. left or to)
  call_batched('ZREM', LOCKS, members)
  call_batched('HDEL', HELD, ids)
  locks.tidied = locks.tidied + #ids
  return #ids, left
end

function locks.release_one(writer, id)
  local lock = call('HGET', HELD, id)
  if not lock or locks.split(lock) ~= writer then return end
  call('ZREM', LOCKS, members_for(id, lock))
  call('HDEL', HELD, id)
end

-- How many went, and a redirect if some are left. The script then answers with that and goes no
-- further, so nobody acts on a half-cleared set: the caller sends the same request again.
function locks.release(writer)
  local count, _, left = 0, release_slice(writer .. RESERVED)
  if not left then
    count, left = release_slice(writer)
  end
  return count, left and { redirect = 'releasing', released = count } or nil
end

return locks
