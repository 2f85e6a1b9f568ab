-- Clear one batch of what has ended in an app: sessions, leases, open transactions, and the app
-- itself if it was transient and its host has gone for good. It never touches a tree in Redis.
--
-- Answers the counts, `more` if there is another batch, and `empty` if nothing uses the name.
--#include deletion

local BUDGET = 100 -- sessions, a few milliseconds' worth; twenty locks or ops count as one
local function main()
  local answer = {retired = 0, released = 0, timedOut = 0, appsDeleted = 0}

  local gone_at = call('HGET', META, 'goneAt')
  if gone_at and tonumber(gone_at) <= now and call('EXISTS', PREFIX .. 'host') == 0 then
    condemn()
    answer.appsDeleted = 1
  end
  answer.more = continue_deletion()

  local spent = 0
  for _, writer in ipairs(answer.more and {} or
    call('ZRANGEBYSCORE', DEADLINES, '-inf', now, 'LIMIT', '0', BUDGET)) do
    proceed_when_full()
    local session, instead = load_session(writer)
    if not session then
      if instead.reason then return pack(instead) end
      answer.released, answer.more = answer.released + instead.released, true
      break
    end
    for name, count in pairs(session.ended or {}) do answer[name] = answer[name] + count end
    if session.exists then
      session.state.due = nil
      save_session(session)
    end
    spent = spent + 1
    if spent + tidied / 20 >= BUDGET then
      answer.more = true
      break
    end
  end
  answer.empty = call('EXISTS', META, DEADLINES) == 0
  return pack(answer)
end
