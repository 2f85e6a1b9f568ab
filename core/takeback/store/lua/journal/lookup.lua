-- Finding entries in the journal.
local journal = require('journal/journal')

local lookup = {}
local segments
on_call(function()
  segments = nil
end)

-- The newest entry up to `limit` that is indexed under `name`, and any text noted with it.
function lookup.seek(name, limit)
  if not segments or segments[#segments][1] ~= journal.segment then
    segments = journal.closed_segments()
    segments[#segments + 1] = { journal.segment }
  end
  local from, to = '(' .. name .. journal.index_suffix(limit + 1), '[' .. name .. SEP
  for i = #segments, 1, -1 do
    local first = segments[i][1]
    local member = first <= limit
      and call('ZREVRANGEBYLEX', journal.index_key(first), from, to, 'LIMIT', '0', '1')[1]
    if member then return tonumber(sub(member, #name + 2, #name + 13)), sub(member, #name + 14) end
  end
  return nil
end

-- An entry's header and body, or nil if it has been trimmed.
function lookup.read(number)
  local id = string.format('%s-%d', app.epoch, number)
  local entry = call('XRANGE', journal.key, id, id)[1]
  if not entry then return nil end
  local header = decode(entry[2][2])
  header[REVISION] = header[REVISION] or number -- format 1 has none
  return header, entry[2][4]
end

-- The number of the oldest entry that is left.
function lookup.first()
  return journal.last - call('XLEN', journal.key) + 1
end

-- The number of the latest entry about a transaction.
function lookup.latest(tx_id)
  return (lookup.seek('t' .. tx_id, journal.last))
end

-- That entry's header and body, and whether the body is the transaction taken back by its writer.
function lookup.transaction(tx_id)
  local number = lookup.latest(tx_id)
  if not number then return nil end
  local header, body = lookup.read(number)
  return header, body, header[EVENT] == 'undo' or header[EVENT] == 'rollback'
end

function lookup.not_found()
  local first = lookup.first()
  if first == 1 then return { reason = 'transaction-not-found' } end
  return { reason = 'transaction-trimmed', historySince = lookup.read(first)[AT] }
end

-- Receipts that must outlive their session are kept in the index.
local function lasting_name()
  return 'j' .. request.writer .. SEP .. request.id
end

function lookup.find_lasting_receipt()
  return app and select(2, lookup.seek(lasting_name(), journal.last))
end

function lookup.lasting_receipt(answer)
  return { lasting_name(), request.fingerprint .. pack(answer) }
end

function lookup.keep_lasting_receipt(answer)
  journal.append('write', request.writer, false, '', NONE, false, lookup.lasting_receipt(answer))
end

return lookup
