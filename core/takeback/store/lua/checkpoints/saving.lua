-- What keeps checkpoints restorable. Making one copies nothing. Instead, the first time that a
-- field of the tree's hashes is overwritten after the newest checkpoint, its value is saved. So a
-- checkpoint's tree is the present one, with each field's earliest value saved since put back.
--
-- Checkpoints have rising numbers. `app.checkpointsMade` is the highest that was given out, and
-- `app.newestCheckpoint` the highest that is left, if any is.
--
-- saved     lexical set of rows: the highest number at the time (12 digits), that of the field's
--           row before (12), the field's length (8), the field, then '=' and its value if it had one.
--           A row serves the checkpoints after its second number, up to its first
-- saved-at  hash: field → the first number of its newest row
--
-- A field starts with p for the props hash or l for links. Those that start with s are
-- `checkpoints/authors.lua`'s.
local saving = {}

function saving.row(number, earlier, field, value)
  return string.format('%012d%012d%08d', number, earlier, #field)
    .. field
    .. (value and '=' .. value or '')
end

-- Call this just before a Hash of the tree is flushed.
function saving.before_flush(letter, hash)
  if not (app and app.newestCheckpoint and hash.earlier) then return end
  local fields = {}
  for field in pairs(hash.earlier) do
    fields[#fields + 1] = field
  end
  for first = 1, #fields, BATCH do
    local names, wanted, earlier = {}, {}, {}
    for i = first, math.min(first + BATCH - 1, #fields) do
      names[#names + 1] = letter .. fields[i]
    end
    for i, number in ipairs(call('HMGET', PREFIX .. 'saved-at', unpack(names))) do
      number = tonumber(number) or 0
      if number < app.newestCheckpoint then
        wanted[#wanted + 1], earlier[#earlier + 1] = fields[first + i - 1], number
      end
    end
    local rows, numbers, values = {}, {}, #wanted > 0 and call('HMGET', hash.key, unpack(wanted))
    for i, field in ipairs(wanted) do
      rows[2 * i - 1], rows[2 * i] =
        '0', saving.row(app.checkpointsMade, earlier[i], letter .. field, values[i])
      numbers[2 * i - 1], numbers[2 * i] = letter .. field, string.format('%d', app.checkpointsMade)
    end
    call_batched('ZADD', PREFIX .. 'saved', rows)
    call_batched('HSET', PREFIX .. 'saved-at', numbers)
  end
end

local ROWS_PER_SLICE, SLICE_BYTES, ROWS_PER_READ = 2000, 8 * 2 ^ 20, 16

local function field_end(row)
  return 32 + tonumber(sub(row, 25, 32))
end

function saving.field_of(row)
  return sub(row, 33, field_end(row))
end

-- A slice of the rows in a lexical range, and where to go on from unless it is the last.
local function read_slice(from, to)
  local rows, bytes = {}, 0
  while #rows < ROWS_PER_SLICE and bytes < SLICE_BYTES do
    local more = call('ZRANGEBYLEX', PREFIX .. 'saved', from, to, 'LIMIT', '0', ROWS_PER_READ)
    for i = 1, #more do
      rows[#rows + 1], bytes = more[i], bytes + #more[i]
    end
    if #more < ROWS_PER_READ then return rows end
    from = '[' .. sub(rows[#rows], 1, field_end(rows[#rows])) .. '>'
  end
  return rows, from
end

-- The rows that may serve checkpoint `number`.
function saving.read_rows(number, from)
  return read_slice(from or string.format('[%012d', number), '+')
end

-- Drop a slice of the rows that served only the deleted checkpoint `number`.
function saving.drop_rows(number, from)
  local ORDER, SAVED_AT = PREFIX .. 'checkpoint-order', PREFIX .. 'saved-at'
  local edge = string.format('(%d', number)
  local older =
    tonumber(call('ZREVRANGEBYSCORE', ORDER, edge, '-inf', 'WITHSCORES', 'LIMIT', '0', '1')[2])
  local newer =
    tonumber(call('ZRANGEBYSCORE', ORDER, edge, '+inf', 'WITHSCORES', 'LIMIT', '0', '1')[2])
  from = from or older and string.format('[%012d', number) or '-'
  local rows, next_from = read_slice(from, newer and string.format('(%012d', newer) or '+')
  for _, row in ipairs(rows) do
    local field = saving.field_of(row)
    if not older or tonumber(sub(row, 13, 24)) >= older then
      call('ZREM', PREFIX .. 'saved', row)
    end
    if
      not older
      and tonumber(match(call('HGET', SAVED_AT, field) or '', '^%d+'))
        == tonumber(sub(row, 1, 12))
    then
      call('HDEL', SAVED_AT, field)
    end
  end
  return next_from
end

return saving
