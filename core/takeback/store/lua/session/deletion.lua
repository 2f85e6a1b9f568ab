-- Deleting an app. It vanishes at once. Its sessions are cleared a batch at a time, and until they
-- are, the `deleting` field keeps its name from being used again.
local journal = require('journal/journal')
local sessions = require('session/sessions')

local SESSIONS_PER_BATCH = 500
local KEYS_OF_AN_APP = {
  'props',
  'links',
  'order',
  'stamps',
  'positions',
  'held',
  'locks',
  'journal',
  'reverted',
  'open',
  'lapsed',
  'host',
  'mailbox',
  'intent',
  'kept',
  'checkpoints',
  'checkpoint-order',
  'saved',
  'saved-at',
  'copy-props',
  'copy-links',
}

local deletion = {}

function deletion.begin()
  for _, closed in ipairs(journal.closed_segments()) do
    call('UNLINK', journal.index_key(closed[1]))
  end
  call('UNLINK', journal.index_key(journal.segment), META)
  for _, name in ipairs(KEYS_OF_AN_APP) do
    call('UNLINK', PREFIX .. name)
  end
  call('HSET', META, 'deleting', '1')
  app = nil
end

-- Returns whether there is more to clear.
function deletion.advance()
  if call('HEXISTS', META, 'deleting') == 0 then return false end
  local writers = call('ZRANGE', sessions.deadlines, '0', SESSIONS_PER_BATCH - 1)
  for _, writer in ipairs(writers) do
    sessions.unlink(sessions.key_of(writer))
  end
  call_batched('ZREM', sessions.deadlines, writers)
  if #writers == SESSIONS_PER_BATCH then return true end
  call('DEL', META)
  return false
end

return deletion
