-- A page of the journal, newest first, and renew the reader's session.
--
-- writer, limit
-- epoch, from   the cursor: the newest entry that may be listed
-- names         index names that an entry must be under: a component, an agent, a transaction
-- full          whole ops rather than their outline
--
-- Answers `entries`, each {header, ops}, and a `cursor` unless the end was reached. A page ends
-- early when it has cost too much.
--#include sessions
--#include lookup
--#include outline

local PAGE_BYTES, PAGE_SEEKS = 8 * 1024 * 1024, 5000

local function main()
  if not app then return pack({reason = 'unknown-app'}) end
  local session, unreadable = load_session(request.writer)
  if not session then return pack(unreadable) end
  touch(session)
  if request.epoch and request.epoch ~= app.epoch then return pack({entries = {}}) end

  local names, entries, bytes, seeks = request.names, {}, 0, 0
  local number = math.min(request.from or last_listed, last_listed)

  while number > 0 and seeks < PAGE_SEEKS do
    local candidate = number
    for _, name in ipairs(names) do
      number, seeks = seek(name, number) or 0, seeks + 1
    end
    if number > 0 and (number == candidate or #names == 1) then
      local header, body = read_entry(number)
      if not header then return pack({entries = entries}) end
      if header[EVENT] ~= 'write' then
        if #entries == request.limit or bytes > PAGE_BYTES then break end
        local ops = decode_ops(body)
        entries[#entries + 1] = {header, request.full and ops or outline(ops)}
        bytes = bytes + #body
      end
      number = header[PREVIOUS]
    end
  end
  return pack({entries = entries, cursor = number > 0 and app.epoch .. '-' .. number or nil})
end
