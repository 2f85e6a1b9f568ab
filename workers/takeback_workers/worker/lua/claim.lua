-- Start the next job. One that a worker took off the queue and never started comes first.
-- In: execution id, lease in ms, the time as RQ writes it.
-- Out: {job id, the job's fields}, or nil when nothing waits or the workers are suspended.
local execution, lease_ms, timestamp = ARGV[4], ARGV[5], ARGV[6]

if redis.call('EXISTS', prefix .. 'suspended') == 1 then
  while redis.call('LMOVE', taken, queue, 'RIGHT', 'LEFT') do
  end
  return nil
end

local id
repeat -- Past ids whose job was deleted, cancelled, or queued twice.
  id = redis.call('LPOP', taken) or redis.call('LPOP', queue)
  if not id then return nil end
until status_of(id) == 'queued'

local job, entry = job_key(id), id .. ':' .. execution
redis.call('PERSIST', job)
-- Removed rather than just ignored: other RQ tools would run them.
redis.call(
  'HDEL',
  job,
  'success_callback_name',
  'failure_callback_name',
  'stopped_callback_name',
  'webhooks'
)
redis.call(
  'HSET',
  job,
  'status',
  'started',
  'takeback_execution',
  execution,
  'worker_name',
  worker_name,
  'started_at',
  timestamp,
  'last_heartbeat',
  timestamp
)
redis.call(
  'HSET',
  lease_key(entry),
  'id',
  execution,
  'job_id',
  id,
  'worker_name',
  worker_name,
  'created_at',
  clock[1],
  'last_heartbeat',
  clock[1]
)
redis.call('PEXPIRE', lease_key(entry), lease_ms)
-- No deadline here: past one, any RQ client that counts this registry would fail the job.
redis.call('ZADD', started, '+inf', entry)
redis.call('SADD', executions, entry)
redis.call('PEXPIRE', executions, lease_ms)
if redis.call('EXISTS', worker) == 1 then redis.call('HSET', worker, 'state', 'busy') end
return { id, redis.call('HGETALL', job) }
