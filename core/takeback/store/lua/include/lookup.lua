-- Finding entries in the journal.
--#include journal

local EVENT, WRITER, AT, PREVIOUS, HEAD, CHANGED = 1, 2, 3, 4, 5, 6
local segments
on_call(function() segments = nil end)

-- The newest entry up to `limit` that is indexed under `name`, and any text noted with it.
local function seek(name, limit)
  if not segments then
    segments = closed_segments()
    segments[#segments + 1] = {segment}
  end
  for i = #segments, 1, -1 do
    if segments[i][1] <= limit then
      local member = call('ZREVRANGEBYLEX', index_key(segments[i][1]),
        '(' .. name .. index_suffix(limit + 1), '[' .. name .. SEP, 'LIMIT', '0', '1')[1]
      if member then return tonumber(sub(member, #name + 2, #name + 13)), sub(member, #name + 14) end
    end
  end
  return nil
end

local function read_entry(number)
  local id = app.epoch .. '-' .. number
  local entry = call('XRANGE', JOURNAL, id, id)[1]
  if entry then return decode(entry[2][2]), entry[2][4] end
  return nil
end

-- The latest entry about a transaction, and whether its body is the transaction taken back.
local function find_transaction(tx_id)
  local number = seek('t' .. tx_id, last_entry)
  if not number then return nil end
  local header, body = read_entry(number)
  return header, body, header[EVENT] == 'undo' or header[EVENT] == 'rollback'
end

-- Receipts that must outlive their session are kept in the index.
local function lasting_name()
  return 'j' .. request.writer .. SEP .. request.id
end

local function find_lasting_receipt()
  return app and select(2, seek(lasting_name(), last_entry))
end

local function lasting_receipt(answer)
  return {lasting_name(), request.fingerprint .. pack(answer)}
end

local function keep_lasting_receipt(answer)
  append_entry('write', request.writer, false, '', {}, false, lasting_receipt(answer))
end
