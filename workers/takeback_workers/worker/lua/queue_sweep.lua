-- Queue the sweep job if its interval has passed, whichever worker asks. It is always the same job,
-- so sweeps neither overlap nor pile up.
-- In: the timer's key, the interval in ms, job id, then the job's fields.
-- Out: ms until the next sweep is due.
local timer, interval_ms, id = ARGV[4], tonumber(ARGV[5]), ARGV[6]

local left = redis.call('PTTL', timer)
if left >= 0 and left <= interval_ms then return left end

redis.call('DEL', timer)
redis.call('SET', timer, 1, 'PX', ARGV[5])
local status = status_of(id)
if status ~= 'started' and status ~= 'scheduled' then
  redis.call('DEL', job_key(id))
  redis.call('HSET', job_key(id), unpack(ARGV, 7))
  -- At the front, so that a backlog of replays does not put it off.
  if status == 'queued' then redis.call('LREM', queue, 1, id) end
  redis.call('LPUSH', queue, id)
end
return interval_ms
