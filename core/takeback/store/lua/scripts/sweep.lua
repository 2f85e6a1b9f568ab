-- Clear one batch of what has ended in an app: sessions, locks, open transactions, and the app
-- itself if it was transient and its host has gone for good. It never touches a tree in Redis.
--
-- Answers the counts, `more` if there is another batch, and `empty` if nothing uses the name.
local deletion = require('session/deletion')
local migration = require('migration')
local sessions = require('session/sessions')

-- A closed page with history is kept for longer. One without goes as soon as nobody has a session.
local function is_abandoned()
  local gone_at, kept_until = unpack(call('HMGET', META, 'goneAt', 'keptUntil'))
  if not gone_at or call('EXISTS', PREFIX .. 'host') == 1 then return false end
  if kept_until and call('XLEN', PREFIX .. 'journal') > 0 then
    return tonumber(kept_until) <= now
  end
  return tonumber(gone_at) <= now or kept_until and call('EXISTS', sessions.deadlines) == 0
end

return function()
  local answer, refusal = { retired = 0, released = 0, timedOut = 0, appsDeleted = 0 }, nil
  if is_abandoned() then
    deletion.begin()
    answer.appsDeleted = 1
  end
  answer.more = deletion.advance() or stored_migration and migration.advance()
  if not answer.more then
    answer.more, refusal = sessions.clear_ended(answer)
  end
  answer.empty = call('EXISTS', META, sessions.deadlines) == 0
  return refusal or answer
end
