-- A page of the journal, newest first, and renew the reader's session. An open transaction is one
-- entry, in the place of its latest write.
--
-- writer, limit
-- epoch, from   the cursor: the newest entry that may be listed
-- after, upTo   list only entries whose revision is in this range
-- names         index names that an entry must be under: a component, an agent, a transaction
--
-- Answers `entries`, each {number, header, state, revertedBy}, with their bodies attached, and a
-- `cursor` unless the end was reached. A page ends early when it has cost too much.
local journal = require('journal/journal')
local lookup = require('journal/lookup')
local migration = require('migration')
local open = require('session/open')
local ops = require('ops')
local reverts = require('journal/reverts')
local sessions = require('session/sessions')

local PAGE_BYTES, PAGE_SEEKS = 8 * 1024 * 1024, 5000

local seeks, bytes, states, unnoted_reverts, unnoted_open

-- A transaction's state, and the revert that took it back. `number` is one of its entries.
local function state_of(tx_id, number, event)
  local latest = lookup.latest(tx_id)
  if latest ~= number then
    local header, body = lookup.read(latest)
    event, bytes = header[EVENT], bytes + #body
  end
  if event == 'undo' or event == 'rollback' then return { 'undone', false } end
  local revert = reverts.reverted_by(tx_id) or unnoted_reverts[tx_id] and unnoted_reverts[tx_id][1]
  return revert and { 'reverted', revert } or { 'in-effect', false }
end

local function is_under_all_names(writer, head, body)
  local names = { ['a' .. match(writer, '^[^:]*')] = true, ['t' .. head[TX_ID]] = true }
  for _, id in ipairs(#request.names > 0 and ops.components_of(ops.decode(body)) or NONE) do
    names['c' .. id] = true
  end
  for _, name in ipairs(request.names) do
    if not names[name] then return false end
  end
  return true
end

-- These two find the newest entry up to `number`. They return its number, and its header and body
-- if it is one to list. Otherwise the number is where to look on, and 0 the end.
local function next_open(number)
  local found = call('ZREVRANGEBYSCORE', open.key, number, '0', 'WITHSCORES', 'LIMIT', '0', '1')
  for writer, latest in pairs(unnoted_open) do
    if latest and latest <= number and latest > tonumber(found[2] or 0) then
      found = { writer, latest }
    end
  end
  if not found[1] then return 0 end
  local writer, state = found[1], sessions.live_state(found[1])
  local head, body = open.read({ key = sessions.key_of(writer), state = state or NONE })
  number, seeks, bytes = tonumber(found[2]), seeks + 1, bytes + #(body or '')
  if not (head and is_under_all_names(writer, head, body)) then return number - 1 end
  local at = state and state.wroteAt or (lookup.read(number) or NONE)[AT] or now
  return number, { 'write', writer, at, 0, head, false, number }, body
end

local function next_listed(number)
  local candidate = number
  for _, name in ipairs(request.names) do
    number, seeks = lookup.seek(name, number) or 0, seeks + 1
  end
  if number == 0 or number ~= candidate and #request.names > 1 then return number end
  local header, body = lookup.read(number)
  if not header then return 0 end
  if header[EVENT] == 'write' then return header[PREVIOUS] end
  bytes = bytes + #body
  return number, header, body
end

-- The newest entry whose revision is `revision` or less.
local function last_entry_at(revision)
  local before = lookup.first() - 1
  return before
    + count_while(journal.last - before, function(offset)
      return lookup.read(before + offset)[REVISION] <= revision
    end)
end

local function read_page(from)
  local entries, bodies = {}, {}
  local sources = {
    { find = next_listed, number = math.min(from, journal.last_listed) },
    { find = next_open, number = from },
  }
  while true do
    local source = sources[1].number >= sources[2].number and sources[1] or sources[2]
    local number, header = source.number, source.header
    if number <= (request.after or 0) or header and header[REVISION] <= (request.after or -1) then
      return entries, bodies
    elseif
      header and #entries == request.limit
      or #entries > 0 and bytes > PAGE_BYTES
      or seeks > PAGE_SEEKS
    then
      return entries, bodies, number
    elseif header then
      local tx_id = header[HEAD] and header[HEAD][TX_ID]
      local state = not tx_id and { false, false }
        or header[EVENT] == 'write' and { 'open', false }
        or states[tx_id]
        or state_of(tx_id, number, header[EVENT])
      if tx_id then states[tx_id] = state end
      entries[#entries + 1], bodies[#bodies + 1] =
        { number, header, state[1], state[2] }, source.body
      source.number, source.header =
        source.find == next_listed and header[PREVIOUS] or number - 1, nil
    else
      source.number, source.header, source.body = source.find(number)
    end
  end
end

return function()
  if not app then return { reason = 'unknown-app' } end
  local unfinished = sessions.catch_up()
  if unfinished then return unfinished end
  local session, instead = sessions.look_at(request.writer)
  if not session then return instead end
  sessions.touch(session)
  if request.epoch and request.epoch ~= app.epoch then
    return { entries = {}, epoch = app.epoch, shape = app.shape }
  end

  seeks, bytes, states, unnoted_reverts, unnoted_open = 0, 0, {}, migration.unnoted()
  local from = math.min(
    request.from or journal.last,
    request.upTo and last_entry_at(request.upTo) or journal.last
  )
  local entries, bodies, cursor = read_page(from)
  return { entries = entries, epoch = app.epoch, shape = app.shape, cursor = cursor }, bodies
end
