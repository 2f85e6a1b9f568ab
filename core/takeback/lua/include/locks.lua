-- Where subtree locks are kept.
--
-- A lock is its component's path joined by SEP, then SEP twice and the writer. HELD maps the id to
-- it, for checking ancestors. LOCKS holds it in a lexical set, where all locks beneath a path are
-- one range; it also holds SEP, writer, SEP, id, where all locks of a writer are one range.
-- A lock lasts as long as its writer's `locksUntil`.

local HELD, LOCKS
on_call(function() HELD, LOCKS = PREFIX .. 'held', PREFIX .. 'locks' end)

local function split_lock(lock)
  local at = find(lock, '\255\255', 1, true)
  return sub(lock, at + 2), sub(lock, 1, at - 1)
end

local function release_locks(writer)
  local prefix = SEP .. writer .. SEP
  local from, to = '[' .. prefix, '(' .. prefix .. SEP
  local ids = call('ZRANGEBYLEX', LOCKS, from, to)
  if #ids == 0 then return 0 end
  local held, locks = {}, {}
  for i = 1, #ids do ids[i] = sub(ids[i], #prefix + 1) end
  prefetch(held, HELD, ids)
  for i = 1, #ids do locks[i] = held[ids[i]] end
  call('ZREMRANGEBYLEX', LOCKS, from, to)
  call_batched('ZREM', LOCKS, locks)
  call_batched('HDEL', HELD, ids)
  return #ids
end
