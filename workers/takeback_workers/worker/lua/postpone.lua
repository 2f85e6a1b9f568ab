-- Put a job aside for another try, so that it holds up no other.
-- In: job id, execution id, seconds until that try, seconds spent on the job by then.
local id, execution = ARGV[4], ARGV[5]
if let_go(id, execution) then
  redis.call('HSET', job_key(id), 'status', 'scheduled', 'takeback_waited', ARGV[7])
  redis.call('ZADD', scheduled, now + ARGV[6], id)
end
