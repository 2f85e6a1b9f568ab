-- Appending to the app's journal: a stream whose ids are `epoch-1`, `epoch-2` and so on, so that a
-- reader sees any gap. An entry is {event, writer, at, previous listed entry, transaction head,
-- whether it changed the tree} and a body of ops. A `write` inside an open transaction is for the
-- feed alone, and not listed in the history.
--
-- Entries are indexed in segments of a sixteenth of the allowed size. Retention drops the oldest
-- segment whole, so it never reads what it drops, and a look-up costs the same at any length.
--#include ops

local JOURNAL = PREFIX .. 'journal'
local SEGMENT_BYTES = JOURNAL_MAX_BYTES / 16
-- What Redis spends on an entry and on an index member beyond their text.
local ENTRY_OVERHEAD, MEMBER_OVERHEAD = 40, 100

local last_entry, last_listed, segment, segment_bytes = 0, 0, 1, 0
if stored[3] then last_entry, last_listed, segment, segment_bytes = decode(stored[3]) end

local function index_key(first_entry)
  return PREFIX .. 'index:' .. first_entry
end

local function index_suffix(number)
  return string.format('\255%012d', number)
end

-- {{first entry, bytes}, ...}, oldest first.
local function closed_segments()
  local packed = call('HGET', META, 'segments')
  return packed and decode(packed) or {}
end

local function close_segment()
  local closed, total = closed_segments(), 0
  closed[#closed + 1] = {segment, segment_bytes}
  for _, each in ipairs(closed) do total = total + each[2] end
  while #closed > 1 and total > JOURNAL_MAX_BYTES - SEGMENT_BYTES do
    local oldest = table.remove(closed, 1)
    total = total - oldest[2]
    call('UNLINK', index_key(oldest[1]))
  end
  call('XTRIM', JOURNAL, 'MINID', app.epoch .. '-' .. closed[1][1])
  call('HSET', META, 'segments', pack(closed))
  segment, segment_bytes = last_entry + 1, 0
end

-- `receipt` is {name, text}, for a request that must be recognised after its session has gone.
local function append_entry(event, writer, head, body, ops, changed, receipt)
  if not app then return end
  last_entry = last_entry + 1
  local header = pack({event, writer, now, last_listed, head, changed})
  local suffix, members, count, noted = index_suffix(last_entry), {}, 0, {}
  local bytes = #header + #body + ENTRY_OVERHEAD

  local function note(name, text)
    if noted[name] then return end
    noted[name] = true
    members[count + 1], members[count + 2] = '0', name .. suffix .. (text or '')
    count = count + 2
    bytes = bytes + #members[count] + MEMBER_OVERHEAD
  end

  local component = 'w'
  if event ~= 'write' then
    component, last_listed = 'c', last_entry
    note('a' .. sub(writer, 1, find(writer, ':', 1, true) - 1))
    if head then note('t' .. head[TX_ID]) end
  end
  if receipt then note(receipt[1], receipt[2]) end
  for i = 1, #ops do
    local kind, data = ops[i][KIND], ops[i][DATA]
    if kind == 'set' or kind == 'move' then
      note(component .. ops[i][ID])
    elseif kind ~= 'bare' then
      for node = 1, #data, 3 do note(component .. data[node]) end
    end
    -- A container's children are part of it: its history shows them come and go.
    if ops[i][PARENT] and ops[i][PARENT] ~= '' then note(component .. ops[i][PARENT]) end
    if kind == 'move' then note(component .. data[#data - 1]) end
  end

  call('XADD', JOURNAL, app.epoch .. '-' .. last_entry, 'e', header, 'o', body)
  call_batched('ZADD', index_key(segment), members)
  segment_bytes = segment_bytes + bytes
  if segment_bytes >= SEGMENT_BYTES then close_segment() end
  call('HSET', META, 'journal', pack(last_entry, last_listed, segment, segment_bytes))
end
