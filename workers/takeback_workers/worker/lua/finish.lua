-- End a job as finished or failed, and wake whoever waits for it.
-- In: job id, execution id, status, seconds to keep it (negative: for ever), seconds worked, the
--     times of start and end as RQ writes them, description, meta, then the fields of RQ's result.
-- Out: 0 if the job is no longer this execution's; 2 if other jobs depend on it; else 1.
local id, execution, status, keep = ARGV[4], ARGV[5], ARGV[6], tonumber(ARGV[7])
if not let_go(id, execution) then return 0 end

local job, results = job_key(id), prefix .. 'results:' .. id
redis.call('HDEL', job, 'takeback_execution', 'takeback_lost', 'takeback_waited')
redis.call(
  'HSET',
  job,
  'status',
  status,
  'started_at',
  ARGV[9],
  'ended_at',
  ARGV[10],
  'description',
  ARGV[11],
  'meta',
  ARGV[12]
)
redis.call('XADD', results, 'MAXLEN', 10, '*', unpack(ARGV, 13))

redis.call('ZREM', prefix .. 'finished:' .. queue_name, id)
redis.call('ZREM', prefix .. 'failed:' .. queue_name, id)
redis.call('ZADD', prefix .. status .. ':' .. queue_name, keep < 0 and '+inf' or now + keep, id)
if keep < 0 then
  redis.call('PERSIST', results)
else
  redis.call('EXPIRE', job, ARGV[7])
  redis.call('EXPIRE', results, ARGV[7])
end

if redis.call('EXISTS', worker) == 1 then
  local count = status == 'finished' and 'successful_job_count' or 'failed_job_count'
  redis.call('HINCRBY', worker, count, 1)
  redis.call('HINCRBYFLOAT', worker, 'total_working_time', ARGV[8])
end
if redis.call('EXISTS', job .. ':dependents') == 0 then return 1 end
redis.call('HSET', parents, id, status)
return 2
