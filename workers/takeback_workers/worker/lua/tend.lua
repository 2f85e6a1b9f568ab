-- A worker's beat: renew its leases, requeue the jobs of workers that have none, queue the jobs
-- that are due, and forget what has expired. Atomic, so it needs no lock that a crash could leave.
-- In: lease in ms, 'job id:execution id' of the job in hand or '', then the worker's fields.
-- Out: how many ended jobs have dependents that are yet to be queued.
local lease_ms, in_hand = ARGV[4], ARGV[5]
local BATCH = 2000

for _, ending in ipairs({ 'finished:', 'failed:' }) do
  local registry = prefix .. ending .. queue_name
  local expired = redis.call('ZRANGE', registry, 0, now, 'BYSCORE', 'LIMIT', 0, BATCH)
  if #expired > 0 then redis.call('ZREM', registry, unpack(expired)) end
end

local workers = prefix .. 'workers:' .. queue_name
redis.call('HDEL', worker, 'death')
redis.call('HSET', worker, unpack(ARGV, 6))
redis.call('HSETNX', worker, 'state', 'idle')
redis.call('PEXPIRE', worker, lease_ms)
redis.call('PEXPIRE', executions, lease_ms)
redis.call('PEXPIRE', lease_key(in_hand), lease_ms)
redis.call('SADD', prefix .. 'queues', queue)
redis.call('SADD', prefix .. 'workers', worker)
redis.call('SADD', workers, worker)
for _, other in ipairs(redis.call('SMEMBERS', workers)) do
  if redis.call('EXISTS', other) == 0 then
    redis.call('SREM', workers, other)
    redis.call('SREM', prefix .. 'workers', other)
  end
end

for _, entry in ipairs(redis.call('ZRANGE', started, 0, -1)) do
  if redis.call('EXISTS', lease_key(entry)) == 0 then
    redis.call('ZREM', started, entry)
    local id, execution = string.match(entry, '^(.*):(.*)$')
    if id and holds(id, execution) then
      redis.call('HSET', job_key(id), 'status', 'queued')
      redis.call('HINCRBY', job_key(id), 'takeback_lost', 1)
      redis.call('LPUSH', queue, id)
    end
  end
end

for _, id in ipairs(redis.call('ZRANGE', scheduled, 0, now, 'BYSCORE', 'LIMIT', 0, BATCH)) do
  redis.call('ZREM', scheduled, id)
  if status_of(id) == 'scheduled' then
    redis.call('HSET', job_key(id), 'status', 'queued')
    redis.call('RPUSH', queue, id)
  end
end
return redis.call('HLEN', parents)
