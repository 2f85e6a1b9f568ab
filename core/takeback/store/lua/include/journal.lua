-- Appending to the app's journal: a stream whose ids are `epoch-1`, `epoch-2` and so on, so that a
-- reader sees any gap. An entry is {event, writer, at, previous listed entry, transaction head,
-- whether it changed the tree} and a body of ops. A `write` inside an open transaction is for the
-- feed alone, and not listed in the history.
--
-- Entries are indexed in segments of a sixteenth of the allowed size. Retention drops the oldest
-- segment whole, so it never reads what it drops, and a look-up costs the same at any length.
--#include ops

local SEGMENTS = 16
-- What Redis spends on an entry and on an index member beyond their text.
local ENTRY_OVERHEAD, MEMBER_OVERHEAD = 40, 100

local JOURNAL, last_entry, last_listed, segment, segment_bytes
local keyed_segment, segment_key
on_app(function() JOURNAL, keyed_segment = PREFIX .. 'journal', nil end)
on_call(function()
  last_entry, last_listed, segment, segment_bytes = 0, 0, 1, 0
  if packed_journal then last_entry, last_listed, segment, segment_bytes = decode(packed_journal) end
end)

local function index_key(first_entry)
  return string.format('%sindex:%d', PREFIX, first_entry)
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
  while #closed > 1 and total > JOURNAL_MAX_BYTES * (1 - 1 / SEGMENTS) do
    local oldest = table.remove(closed, 1)
    total = total - oldest[2]
    call('UNLINK', index_key(oldest[1]))
  end
  call('XTRIM', JOURNAL, 'MINID', app.epoch .. '-' .. closed[1][1])
  call('HSET', META, 'segments', pack(closed))
  segment, segment_bytes = last_entry + 1, 0
end

-- Add ZADD's arguments for each component that `ops` touch, once.
local function index_components(members, ops, letter, suffix)
  local count = #members
  if #ops == 1 and ops[1][KIND] == 'set' then -- the usual write, without the set and the closure
    members[count + 1], members[count + 2] = '0', letter .. ops[1][ID] .. suffix
    return
  end
  local noted = {[''] = true}
  local function note(id)
    if noted[id] then return end
    noted[id], members[count + 1], members[count + 2] = true, '0', letter .. id .. suffix
    count = count + 2
  end
  for i = 1, #ops do
    local op = ops[i]
    local kind, data = op[KIND], op[DATA]
    if kind == 'set' then
      note(op[ID])
    elseif kind ~= 'bare' then
      -- A container's children are part of it: its history shows them come and go.
      note(op[PARENT])
      if kind == 'move' then
        note(op[ID])
        note(data[#data - 1])
      else
        for node = 1, #data, 3 do note(data[node]) end
      end
    end
  end
end

-- `receipt` is {name, text}, for a request that must be recognised after its session has gone.
local function append_entry(event, writer, head, body, ops, changed, receipt)
  if not app then return end
  last_entry = last_entry + 1
  local header = pack({event, writer, now, last_listed, head, changed})
  local suffix, members = index_suffix(last_entry), {}
  if event ~= 'write' then
    last_listed = last_entry
    local agent = 'a' .. sub(writer, 1, find(writer, ':', 1, true) - 1) .. suffix
    members = head and {'0', agent, '0', 't' .. head[TX_ID] .. suffix} or {'0', agent}
  end
  if receipt then
    members[#members + 1] = '0'
    members[#members + 1] = receipt[1] .. suffix .. receipt[2]
  end
  index_components(members, ops, event == 'write' and 'w' or 'c', suffix)

  call('XADD', JOURNAL, string.format('%s-%d', app.epoch, last_entry), 'e', header, 'o', body)
  if segment ~= keyed_segment then keyed_segment, segment_key = segment, index_key(segment) end
  call_batched('ZADD', segment_key, members)
  segment_bytes = segment_bytes + #header + #body + ENTRY_OVERHEAD
  for i = 2, #members, 2 do segment_bytes = segment_bytes + #members[i] + MEMBER_OVERHEAD end
  if segment_bytes * SEGMENTS >= JOURNAL_MAX_BYTES then close_segment() end
  call('HSET', META, 'journal', pack(last_entry, last_listed, segment, segment_bytes))
end
