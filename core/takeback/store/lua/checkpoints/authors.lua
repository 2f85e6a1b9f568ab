-- Which agents have changed what since a checkpoint. A restore must know that when the journal is gone.
--
-- A row of `checkpoints/saving.lua` has the field w, id, aspect and agent, and as its value the author:
-- the writer and transaction that first changed that. The row goes again if that is taken back.
-- So saved-at has more than the row's first number here: also its second, the balance of the
-- transaction's changes (+1 for each made, -1 for each taken back), and the author.
local Hash = require('hash')
local saving = require('checkpoints/saving')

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

local function field_of(aspect, author)
  return 'w' .. aspect .. SEP .. match(author, '^[^:]*')
end

-- The two numbers of a field's newest row, and its balance and author if it can still go again.
local function newest_row(field)
  local number, earlier, balance, author =
    match(saved_at:get(field) or '0', '^(%d+) ?(%d*) ?(%S*) ?(.*)')
  return tonumber(number), tonumber(earlier), tonumber(balance), author
end

local function note(field, author, step, is_patch)
  local number, earlier, balance, first_author = newest_row(field)
  if number < app.newestCheckpoint then
    number, earlier, balance = app.checkpointsMade, number, 0
    rows[saving.row(number, earlier, field, author)] = true
  elseif first_author ~= author then
    -- A patch can stay in effect when an earlier change of the same property is taken back.
    if is_patch and balance then saved_at:put(field, string.format('%d', number)) end
    return
  end
  if balance + step ~= 0 then
    return saved_at:put(
      field,
      string.format('%d %d %d %s', number, earlier, balance + step, author)
    )
  end
  rows[saving.row(number, earlier, field, author)] = false
  saved_at:put(field, earlier > 0 and string.format('%d', earlier))
end

local function has_standing_change(field, author)
  local number, _, balance, first_author = newest_row(field)
  return number >= app.newestCheckpoint and first_author == author and balance > 0
end

-- For each op of a revert, the author whose change it takes back, and the one whose change it is
-- otherwise. They swap places when the op brings a reverted transaction back.
local function parties_of(flips, is_undo, own)
  local parties = {}
  for i = 1, #flips do
    local tx_id, before, after, writer, count = unpack(flips[is_undo and #flips + 1 - i or i])
    if is_undo then
      before, after = after, before
    end
    local target = writer .. ' ' .. tx_id
    local pair = before ~= after and (after and { target, own } or { own, target })
    for _ = 1, count do
      parties[#parties + 1] = pair
    end
  end
  return parties
end

-- The arguments are those of a journal entry that changed the tree.
function authors.note_work(event, writer, head, applied)
  local own, step =
    writer .. ' ' .. head[TX_ID], (event == 'undo' or event == 'rollback') and -1 or 1
  local parties, aspects, fields = parties_of(head[FLIPS] or NONE, step < 0, own), {}, {}
  for i, op in ipairs(applied) do
    aspects[i] = aspects_of(op)
    for _, aspect in ipairs(aspects[i]) do
      fields[#fields + 1] = field_of(aspect, own)
    end
  end
  saved_at, rows = Hash.new(PREFIX .. 'saved-at'), {}
  saved_at:load(fields)
  for i, op in ipairs(applied) do
    local loser, maker = unpack(parties[i] or NONE)
    for _, aspect in ipairs(aspects[i]) do
      if loser and has_standing_change(field_of(aspect, loser), loser) then
        note(field_of(aspect, loser), loser, -1)
      else
        note(field_of(aspect, maker or own), maker or own, maker and 1 or step, op[KIND] == 'patch')
      end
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

return authors
