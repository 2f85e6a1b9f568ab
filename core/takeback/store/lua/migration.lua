-- From stored format 1 to 2. Format 2 only adds to format 1, so no tree, stack or entry is
-- rewritten, and each step here is one atomic script.
--
-- The first call that writes to an app raises its format, after which a node that knows only format
-- 1 refuses it. That call also gives the app its retention. Format 1 did not note which
-- transactions are reverted or open, so that call and the next ones read the old journal for those,
-- newest first and a slice each. The `migration` field says where to go on.
local journal = require('journal/journal')
local lookup = require('journal/lookup')
local reverts = require('journal/reverts')

local DEFAULT_RETENTION = 128 * 2 ^ 20
local SLICE_ENTRIES, SLICE_BYTES = 2000, 8 * 2 ^ 20

local migration = {}

local function is_open(writer, tx_id)
  local head = call('LINDEX', PREFIX .. 'session:' .. writer .. ':open', '0')
  return head and decode(head)[TX_ID] == tx_id
end

-- What the entries from `number` down tell: the reverts in effect, by the transaction that each took
-- back; by writer, the latest entry of its open transaction; and the entry to go on from.
local function read_slice(number)
  local found, open, bytes, stop = {}, {}, 0, math.max(number - SLICE_ENTRIES, 0)
  while number > stop and bytes < SLICE_BYTES do
    local header, body = lookup.read(number)
    if not header then return found, open, 0 end
    local head, writer = header[HEAD], header[WRITER]
    local target = head and head[SOURCE] and head[SOURCE].revertOf
    if header[EVENT] == 'write' and head and open[writer] == nil then
      open[writer] = is_open(writer, head[TX_ID]) and number
    elseif
      target
      and header[EVENT] ~= 'undo'
      and lookup.latest(head[TX_ID]) == number
      and not (found[head[TX_ID]] or reverts.reverted_by(head[TX_ID]))
      and (lookup.latest(target) or 0) < number
    then
      found[target] = found[target] or { head[TX_ID], writer }
    end
    number, bytes = number - 1, bytes + #body
  end
  return found, open, number
end

local function raise_format()
  -- Nobody knows which setting the old history was kept under, so none of it is put at risk.
  app.journalMaxBytes = math.max(limits.journal_max_bytes, DEFAULT_RETENTION, 2 * journal.bytes())
  save_app()
  call('HSET', META, 'format', FORMAT)
  stored_format, stored_migration = FORMAT, journal.last
end

-- Call this before the first write of a script. Returns whether there is more to do.
function migration.advance()
  if not app or stored_format == FORMAT and not stored_migration then return false end
  proceed_when_full()
  if stored_format < FORMAT then raise_format() end
  local found, open, number = read_slice(tonumber(stored_migration))
  for tx_id, revert in pairs(found) do
    reverts.apply({ { tx_id, false, revert[1], '' } }, revert[2])
  end
  for writer, latest in pairs(open) do
    if latest then call('ZADD', PREFIX .. 'open', 'GT', latest, writer) end
  end
  stored_migration = number > 0 and number
  if stored_migration then
    call('HSET', META, 'migration', number)
  else
    call('HDEL', META, 'migration')
  end
  return number > 0
end

-- For a reader, who leaves the format alone: the newest reverts and open transactions of an app that
-- is still in format 1.
function migration.unnoted()
  if stored_format == FORMAT then return NONE, NONE end
  return read_slice(journal.last)
end

return migration
