-- Which agents have changed what since a checkpoint. A restore must know that when the journal is gone.
--
-- A field is s, an id, an aspect and an agent. It has a sum, to which each of the agent's changes adds
-- a digest of its transaction, and from which taking that back subtracts it again. So the sum is as it
-- was at a checkpoint if nothing since has stayed in effect. A revert of what may be older than the
-- checkpoint is work of its own, so it has its own field, whose agent is `owner:reverter`.
--
-- A row of `checkpoints/saving.lua` saves the sum, and the author: the writer and transaction that
-- first changed it. The row goes again if the sum comes back. So saved-at has more than the row's
-- first number here: also the present sum, and then the row's second number and its value.
local Hash = require('hash')
local pacing = require('pacing')
local saving = require('checkpoints/saving')

local MODULUS = 2 ^ 48

local authors = {}
local saved_at, rows -- `rows` says of each whether to add or remove it

-- `model/authorship.py` names the same aspects.
local function aspects_of(op)
  local kind, data, aspects = op[KIND], op[DATA], {}
  if kind == 'move' then return { op[ID] .. SEP .. 'place' } end
  for i = 1, #data, kind == 'patch' and 1 or 3 do
    aspects[#aspects + 1] = kind == 'set' and op[ID] .. SEP .. data[i]
      or kind == 'patch' and op[ID] .. SEP .. data[i][STEPS][1]
      or data[i] .. SEP .. 'existence'
  end
  return aspects
end

local function agent_of(author)
  return match(author, '^[^:]*')
end

local function digest_of(tx_id)
  local hex = redis.sha1hex(tx_id)
  return tonumber(sub(hex, 1, 6), 16) * 2 ^ 24 + tonumber(sub(hex, 7, 12), 16)
end

-- The first number of a field's newest row and its sum. While that row can still go again, also its
-- second number and its value.
local function state_of(field)
  local number, sum, earlier, saved =
    match(saved_at:get(field) or '0 0', '^(%d+) (%d+) ?(%d*) ?(.*)')
  return tonumber(number), tonumber(sum), tonumber(earlier), saved
end

local function note(field, author, step)
  local number, sum, earlier, saved = state_of(field)
  if number < app.newestCheckpoint then
    number, earlier, saved = app.checkpointsMade, number, string.format('%d %s', sum, author)
    rows[saving.row(number, earlier, field, saved)] = true
  end
  sum = (sum + step) % MODULUS
  if not earlier then return saved_at:put(field, string.format('%d %d', number, sum)) end
  if sum ~= tonumber(match(saved, '^%d+')) then
    return saved_at:put(field, string.format('%d %d %d %s', number, sum, earlier, saved))
  end
  rows[saving.row(number, earlier, field, saved)] = false
  saved_at:put(field, earlier > 0 and string.format('%d %d', earlier, sum))
end

-- Whether this author was the first to change the field since the newest checkpoint.
local function began(field, author)
  local number, _, _, saved = state_of(field)
  return number >= app.newestCheckpoint and match(saved, ' (.*)') == author
end

-- For each op of a revert, the transaction that it takes back or brings back, or else false.
local function targets_of(flips, is_undo)
  local targets = {}
  for i = 1, #flips do
    local tx_id, before, after, writer, count = unpack(flips[is_undo and #flips + 1 - i or i])
    local is_taken = (is_undo and before) or (not is_undo and after)
    local target = before ~= after
      and { author = writer .. ' ' .. tx_id, step = digest_of(tx_id) * (is_taken and -1 or 1) }
    for _ = 1, count do
      targets[#targets + 1] = target
    end
  end
  return targets
end

local function note_revert(start, target, own)
  local owners = start .. agent_of(target.author)
  local reverters = owners .. ':' .. agent_of(own)
  local is_owners = target.step < 0 and began(owners, target.author)
    or target.step > 0 and not began(reverters, own)
  note(is_owners and owners or reverters, is_owners and target.author or own, target.step)
end

-- The arguments are those of a journal entry that changed the tree.
function authors.note_work(event, writer, head, applied)
  local own, is_undo = writer .. ' ' .. head[TX_ID], event == 'undo' or event == 'rollback'
  local agent, step = agent_of(own), digest_of(head[TX_ID]) * (is_undo and -1 or 1)
  local targets, aspects, fields = targets_of(head[FLIPS] or NONE, is_undo), {}, {}
  for i, op in ipairs(applied) do
    aspects[i] = aspects_of(op)
    for _, aspect in ipairs(aspects[i]) do
      fields[#fields + 1] = 's' .. aspect .. SEP .. agent
    end
  end
  saved_at, rows = Hash.new(PREFIX .. 'saved-at'), {}
  saved_at:load(fields)
  for i = 1, #applied do
    for _, aspect in ipairs(aspects[i]) do
      if targets[i] then
        note_revert('s' .. aspect .. SEP, targets[i], own)
      else
        note('s' .. aspect .. SEP .. agent, own, step)
      end
      pacing.note(0.25)
    end
  end
  local added, removed = {}, {}
  for row, is_added in pairs(rows) do
    if is_added then
      added[#added + 1], added[#added + 2] = '0', row
    else
      removed[#removed + 1] = row
    end
  end
  call_batched('ZADD', PREFIX .. 'saved', added)
  call_batched('ZREM', PREFIX .. 'saved', removed)
  saved_at:flush()
end

-- The present sums, for those of the rows that are this file's.
function authors.sums_for(saved_rows)
  local fields = {}
  for _, row in ipairs(saved_rows) do
    local field = saving.field_of(row)
    if sub(field, 1, 1) == 's' then fields[#fields + 1] = field end
  end
  local values, sums = Hash.new(PREFIX .. 'saved-at'):load(fields), {}
  for i, field in ipairs(fields) do
    sums[i] = match(values[field] or '0 0', ' (%d+)')
  end
  return sums
end

return authors
