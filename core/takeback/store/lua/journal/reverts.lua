-- Which transactions are reverted, and by which. The rest of a transaction's state is in its
-- latest journal entry.
--
-- A revert's head has a flip for each transaction whose state it changes: {its id, its revertedBy
-- before, and after, its writer, how many of the revert's ops are for it, the revert's revision,
-- whether those ops are the whole of it and nobody else's work}.
-- The flips are in the order of those ops. The revert of a revert has that one's flips too, inverted.
-- A flip that changes no state only says whose ops come next.
--
-- A transaction that comes back from a revert may land on other things than it first did, because
-- what lay beneath it was undone. Its writer's stack and the journal then have ops that would
-- bring that back. So the ops as they were last applied are kept here, until its writer undoes it.
--
-- reverted  hash: txId → the revert's txId or false, the revision of that state, the two
--           transactions' writers, and those ops or false
local Hash = require('hash')
local journal = require('journal/journal')
local lookup = require('journal/lookup')
local ops = require('ops')

local reverts = {}
local REVERTED
on_app(function()
  REVERTED = PREFIX .. 'reverted'
end)

-- The id of the revert or false, the body that stands in for the transaction's own if there is one,
-- and the revision at which a revert last took it or gave it back.
function reverts.state_of(tx_id)
  local packed = call('HGET', REVERTED, tx_id)
  if not packed then return false end
  local reverted_by, revision, _, _, body = decode(packed)
  return reverted_by, body, revision
end

function reverts.reverted_by(tx_id)
  return (reverts.state_of(tx_id))
end

-- Its writer has undone or redone it, so the stack and the journal know best again.
function reverts.forget(tx_id)
  call('HDEL', REVERTED, tx_id)
end

-- What a transaction does to others' states. Format 1 names only the one that it reverts.
function reverts.flips_of(head)
  local target = head[SOURCE] and head[SOURCE].revertOf
  return head[FLIPS] or target and { { target, false, head[TX_ID], '', head[COUNT] } } or NONE
end

-- The flips that take `flips` back.
function reverts.invert(flips)
  local inverses = {}
  for i = #flips, 1, -1 do
    local tx_id, before, after = unpack(flips[i])
    inverses[#inverses + 1] = { tx_id, after, before, unpack(flips[i], OWNER) }
  end
  return inverses
end

-- The flips whose ops are one whole transaction that no other flip is about, each with the number
-- of ops before its own.
function reverts.whole_ones(flips)
  if not flips[1] then return NONE end
  local times, offsets, offset = {}, {}, 0
  for _, flip in ipairs(flips) do
    times[flip[FLIPPED]] = (times[flip[FLIPPED]] or 0) + 1
  end
  for _, flip in ipairs(flips) do
    if flip[IS_WHOLE] and flip[OP_COUNT] > 0 and times[flip[FLIPPED]] == 1 then
      offsets[flip] = offset
    end
    offset = offset + flip[OP_COUNT]
  end
  return offsets
end

-- The ids of the transactions whose flips no longer apply: their writer has undone or redone them
-- since, another revert has changed their state, or the same holds for the revert between.
local function overtaken(flips, own_id, states)
  local is_overtaken, between = {}, {}
  for _, flip in ipairs(flips) do
    local tx_id, before, after, _, _, revision = unpack(flip)
    if states[tx_id] == nil then states[tx_id] = reverts.reverted_by(tx_id) end
    if states[tx_id] ~= before or (lookup.latest(tx_id) or 0) > revision then
      is_overtaken[tx_id] = true
    else
      states[tx_id] = after
    end
    if before ~= after and (before or after) ~= own_id then between[tx_id] = before or after end
  end
  for tx_id, revert in pairs(between) do
    while revert and not is_overtaken[revert] do
      revert = between[revert]
    end
    if revert then is_overtaken[tx_id] = true end
  end
  return is_overtaken
end

-- Whatever is about to be taken back, is taken back as it was last applied.
local function refresh(flips, list, backwards)
  for flip, offset in pairs(reverts.whole_ones(flips)) do
    local body = flip[backwards and WAS_BY or IS_BY] and select(2, reverts.state_of(flip[FLIPPED]))
    local latest = body and ops.decode(body) or NONE
    for i, op in ipairs(backwards and latest or ops.take_back(latest, {})) do
      ops.set_field(op, MEANT, list[offset + i][MEANT])
      list[offset + i] = op
    end
  end
  return list
end

-- A transaction is taken back once. So a revert that is about to run again, `backwards` or not,
-- forgets for good what others have overtaken. Changes `head`, and returns the ops that remain.
-- `states` has the revertedBy of transactions that this call changes, and gets these too.
function reverts.forget_overtaken(head, list, backwards, states)
  local flips = head[FLIPS]
  if not flips then return list end
  local is_overtaken =
    overtaken(backwards and reverts.invert(flips) or flips, head[TX_ID], states or {})
  if not next(is_overtaken) then return refresh(flips, list, backwards) end
  local kept_flips, kept, passed = {}, {}, 0
  for _, flip in ipairs(flips) do
    local tx_id, _, _, _, count = unpack(flip)
    if not is_overtaken[tx_id] then
      kept_flips[#kept_flips + 1] = flip
      for i = 1, count do
        kept[#kept + 1] = list[passed + i]
      end
    end
    passed = passed + count
  end
  head[FLIPS], head[COUNT] = kept_flips, #kept
  return refresh(kept_flips, kept, backwards)
end

-- `bodies` has by id the new ops of transactions that come back.
function reverts.apply(flips, writer, bodies)
  if #flips == 0 then return end
  local hash, first = Hash.new(REVERTED), lookup.first()
  for _, flip in ipairs(flips) do
    if flip[WAS_BY] ~= flip[IS_BY] then
      local body = bodies and bodies[flip[FLIPPED]] or select(2, reverts.state_of(flip[FLIPPED]))
      hash:put(flip[FLIPPED], pack(flip[IS_BY], journal.next(), flip[OWNER], writer, body or false))
    end
  end
  -- A state matters for as long as the history or a stack may hold one of the two transactions.
  Hash.thin_out(REVERTED, first > 1 and 4 * #flips or 0, function(packed)
    local _, revision, one, other = decode(packed)
    return revision < first
      and call('EXISTS', PREFIX .. 'session:' .. one, PREFIX .. 'session:' .. other) == 0
  end)
  hash:flush()
end

return reverts
