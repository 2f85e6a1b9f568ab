-- Which transactions are reverted, and by which. The rest of a transaction's state is in its
-- latest journal entry.
--
-- reverted  hash: txId → the revert's txId, the revision, and the two transactions' writers
local Hash = require('hash')
local journal = require('journal/journal')
local lookup = require('journal/lookup')

local reverts = {}
local REVERTED
on_app(function() REVERTED = PREFIX .. 'reverted' end)

-- The id of the revert, or false.
function reverts.reverted_by(tx_id)
  local packed = call('HGET', REVERTED, tx_id)
  return packed and (decode(packed))
end

-- What a transaction does to others' states. Format 1 names only the one that it reverts.
function reverts.flips_of(head)
  local target = head[SOURCE] and head[SOURCE].revertOf
  return head[FLIPS] or target and {{target, false, head[TX_ID], ''}} or NONE
end

-- The flips that take `flips` back.
function reverts.invert(flips)
  local inverses = {}
  for i = #flips, 1, -1 do
    local tx_id, before, after, writer = unpack(flips[i])
    inverses[#inverses + 1] = {tx_id, after, before, writer}
  end
  return inverses
end

-- Whether others have made all of these flips, or made them pointless, in the meantime.
function reverts.are_moot(flips)
  for _, flip in ipairs(flips) do
    if reverts.reverted_by(flip[1]) == flip[2] then return false end
  end
  return #flips > 0
end

function reverts.apply(flips, writer)
  if #flips == 0 then return end
  local hash, first = Hash.new(REVERTED), lookup.first()
  for _, flip in ipairs(flips) do
    hash:put(flip[1], flip[3] and pack(flip[3], journal.next(), flip[4], writer))
  end
  -- A state matters for as long as the history or a stack may hold one of the two transactions.
  Hash.thin_out(REVERTED, first > 1 and 4 * #flips or 0, function(packed)
    local _, revision, one, other = decode(packed)
    return revision < first and call('EXISTS', PREFIX .. 'session:' .. one, PREFIX .. 'session:' .. other) == 0
  end)
  hash:flush()
end

return reverts
