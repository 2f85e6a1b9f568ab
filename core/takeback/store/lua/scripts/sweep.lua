-- Clear one batch of what has ended in an app: sessions, locks, open transactions, and the app
-- itself if it was transient and its host has gone for good. It never touches a tree in Redis.
--
-- Answers the counts, `more` if there is another batch, and `empty` if nothing uses the name.
local deletion = require('session/deletion')
local migration = require('migration')
local sessions = require('session/sessions')

return function()
  local answer, refusal = {retired = 0, released = 0, timedOut = 0, appsDeleted = 0}, nil
  local gone_at = call('HGET', META, 'goneAt')
  if gone_at and tonumber(gone_at) <= now and call('EXISTS', PREFIX .. 'host') == 0 then
    deletion.begin()
    answer.appsDeleted = 1
  end
  answer.more = deletion.advance() or stored_migration and migration.advance()
  if not answer.more then answer.more, refusal = sessions.clear_ended(answer) end
  answer.empty = call('EXISTS', META, sessions.deadlines) == 0
  return refusal or answer
end
