-- Put before every script: RQ's key names, and what it means to hold a job.
-- ARGV: RQ's key prefix, the queue's name, the worker's name, then the script's own arguments.
--
-- A worker holds a job through an execution, whose key is its lease. Each script's first write is a
-- removal, because a full Redis lets only such a script run, and it must still drain and sweep.
local prefix, queue_name, worker_name = ARGV[1] .. ':', ARGV[2], ARGV[3]
local queue = prefix .. 'queue:' .. queue_name
local taken = queue .. ':intermediate'
local started = prefix .. 'wip:' .. queue_name
local scheduled = prefix .. 'scheduled:' .. queue_name
local worker = prefix .. 'worker:' .. worker_name
local executions = worker .. ':executions'
-- The status of each job that has ended and whose dependents are yet to be queued.
local parents = prefix .. 'takeback-parents:' .. queue_name

local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6

local function job_key(id)
  return prefix .. 'job:' .. id
end
local function lease_key(entry)
  return prefix .. 'execution:' .. entry
end

-- Nil for a job that is gone, and for a key that is no job at all.
local function status_of(id)
  if redis.call('TYPE', job_key(id)).ok ~= 'hash' then return nil end
  return redis.call('HGET', job_key(id), 'status') or 'queued'
end

local function holds(id, execution)
  return status_of(id) == 'started'
    and redis.call('HGET', job_key(id), 'takeback_execution') == execution
end

-- End an execution. True if the job was still its own, and so is the caller's to change.
local function let_go(id, execution)
  local entry = id .. ':' .. execution
  redis.call('ZREM', started, entry)
  redis.call('DEL', lease_key(entry))
  redis.call('SREM', executions, entry)
  if redis.call('EXISTS', worker) == 1 then redis.call('HSET', worker, 'state', 'idle') end
  return holds(id, execution)
end
