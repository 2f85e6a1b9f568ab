-- Appending to the app's journal: a stream whose ids are `epoch-1`, `epoch-2` and so on, so that a
-- reader sees any gap. An entry is a header and a body of ops. A `write` inside an open transaction
-- is for the feed, and the history does not list it. The app's revision is the number of the last
-- entry that changed the tree.
--
-- Entries are indexed in segments of a sixteenth of the allowed size. Retention drops the oldest
-- segment whole, so it never reads what it drops, and a look-up costs the same at any length.
--
-- index:<first entry>  lexical set: a letter and a name, SEP, and the entry's number. The letters
--   are a for an agent, t for a transaction, c for a component (w in a `write`), j for a receipt
local ops = require('ops')
local authors = require('checkpoints/authors')

local SEGMENTS = 16
-- What Redis spends on an entry and on an index member beyond their text.
local ENTRY_OVERHEAD, MEMBER_OVERHEAD = 40, 100
local COMMITS = { commit = true, replay = true, revert = true }

local journal = {}
local keyed_segment, segment_key
on_app(function()
  journal.key, keyed_segment = PREFIX .. 'journal', nil
end)
on_call(function()
  local last, listed, segment, bytes, revision, at = 0, 0, 1, 0, nil, nil
  if stored_counters then
    last, listed, segment, bytes, revision, at = decode(stored_counters)
  end
  journal.last, journal.last_listed, journal.segment, journal.segment_bytes =
    last, listed, segment, bytes
  journal.revision, journal.at = revision or last, at or 0 -- format 1 has neither
end)

-- The revision that a change made now will have.
function journal.next()
  return journal.last + 1
end

-- Two reads that get the same version have seen the same tree.
function journal.version()
  return { app.epoch, stored_format, journal.last, journal.at }
end

function journal.index_key(first_entry)
  return string.format('%sindex:%d', PREFIX, first_entry)
end

function journal.index_suffix(number)
  return string.format('\255%012d', number)
end

-- {{first entry, bytes}, ...}, oldest first.
function journal.closed_segments()
  local packed = call('HGET', META, 'segments')
  return packed and decode(packed) or {}
end

function journal.bytes()
  local bytes = journal.segment_bytes
  for _, closed in ipairs(journal.closed_segments()) do
    bytes = bytes + closed[2]
  end
  return bytes
end

local function close_segment()
  local closed, total = journal.closed_segments(), journal.bytes()
  closed[#closed + 1] = { journal.segment, journal.segment_bytes }
  while #closed > 1 and total > app.journalMaxBytes * (1 - 1 / SEGMENTS) do
    local oldest = table.remove(closed, 1)
    total = total - oldest[2]
    call('UNLINK', journal.index_key(oldest[1]))
  end
  call('XTRIM', journal.key, 'MINID', string.format('%s-%d', app.epoch, closed[1][1]))
  call('HSET', META, 'segments', pack(closed))
  journal.segment, journal.segment_bytes = journal.last + 1, 0
end

local function index(event, writer, head, applied, receipt)
  local suffix, members, count = journal.index_suffix(journal.last), {}, 0
  if event ~= 'write' then
    local agent = 'a' .. sub(writer, 1, find(writer, ':', 1, true) - 1) .. suffix
    members = head and { '0', agent, '0', 't' .. head[TX_ID] .. suffix, nil, nil } or { '0', agent }
    count = head and 4 or 2
  end
  local letter, ids = event == 'write' and 'w' or 'c', ops.components_of(applied)
  for i = 1, #ids do
    members[count + 1], members[count + 2], count = '0', letter .. ids[i] .. suffix, count + 2
  end
  if receipt then
    members[count + 1], members[count + 2] = '0', receipt[1] .. suffix .. receipt[2]
  end

  if journal.segment ~= keyed_segment then
    keyed_segment, segment_key = journal.segment, journal.index_key(journal.segment)
  end
  call_batched('ZADD', segment_key, members)
  local bytes = 0
  for i = 2, #members, 2 do
    bytes = bytes + #members[i] + MEMBER_OVERHEAD
  end
  return bytes
end

-- `body` is `applied`, packed. `changed` says that these ops changed the tree just now. `receipt` is
-- {name, text}, for a request that must be recognised after its session has gone.
function journal.append(event, writer, head, body, applied, changed, receipt)
  if not app then return end
  -- This may pause, so it comes before anything is dated.
  if changed and app.newestCheckpoint then authors.note_work(event, writer, head, applied) end
  journal.last, journal.at = journal.last + 1, math.max(journal.at, now) -- a clock may be set back
  if changed then journal.revision = journal.last end
  if COMMITS[event] then head[COMMITTED_AT] = now end
  local header =
    pack({ event, writer, journal.at, journal.last_listed, head, changed, journal.revision })
  if event ~= 'write' then journal.last_listed = journal.last end
  call('XADD', journal.key, string.format('%s-%d', app.epoch, journal.last), 'e', header, 'o', body)

  journal.segment_bytes = journal.segment_bytes
    + #header
    + #body
    + ENTRY_OVERHEAD
    + index(event, writer, head, applied, receipt)
  if journal.segment_bytes * SEGMENTS >= app.journalMaxBytes then close_segment() end
  call(
    'HSET',
    META,
    'journal',
    pack(
      journal.last,
      journal.last_listed,
      journal.segment,
      journal.segment_bytes,
      journal.revision,
      journal.at
    )
  )
end

return journal
