-- Deleting an app. It vanishes at once; its sessions are cleared a batch at a time, and until they
-- are, the `deleting` field keeps its name from being used again.
--#include sessions

local SESSIONS_PER_BATCH = 500

local function condemn()
  for _, closed in ipairs(closed_segments()) do call('UNLINK', index_key(closed[1])) end
  call('UNLINK', index_key(segment), META)
  for _, name in ipairs({'props', 'links', 'order', 'held', 'locks', 'journal', 'host', 'mailbox',
    'intent', 'kept'}) do
    call('UNLINK', PREFIX .. name)
  end
  call('HSET', META, 'deleting', '1')
  app = nil
end

-- Returns whether there is more to clear.
local function continue_deletion()
  if call('HEXISTS', META, 'deleting') == 0 then return false end
  local writers = call('ZRANGE', DEADLINES, '0', SESSIONS_PER_BATCH - 1)
  for _, writer in ipairs(writers) do unlink_session(session_key(writer)) end
  call_batched('ZREM', DEADLINES, writers)
  if #writers == SESSIONS_PER_BATCH then return true end
  call('DEL', META)
  return false
end
