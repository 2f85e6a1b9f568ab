-- Take back anyone's transactions, newest first, as one new transaction. See `change/change.lua`.
--
-- txIds, name, source, meta
--
-- Answers with `transactions`: those of which anything was taken back.
local change = require('change/change')
local lookup = require('journal/lookup')
local ops = require('ops')
local recorded = require('change/recorded')
local reverts = require('journal/reverts')
local sessions = require('session/sessions')

local job = {}
local targets -- each {number of its latest entry, id, writer, flips, its first and last op's index}

local function newest_first()
  local found = {}
  for i, tx_id in ipairs(request.txIds) do
    found[i] = {number = lookup.latest(tx_id), tx_id = tx_id}
    if not found[i].number then
      local unfinished = sessions.catch_up()
      found[i].number = lookup.latest(tx_id)
      if not found[i].number then return nil, unfinished or lookup.not_found() end
    end
  end
  table.sort(found, function(a, b) return a.number > b.number end)
  return found
end

-- Add the ops that take a transaction back. Returns a refusal if it cannot be.
local function add(target, inverses, taken_back)
  local header, body = lookup.read(target.number)
  local reverted_by = reverts.reverted_by(target.tx_id)
  if header[EVENT] == 'undo' or header[EVENT] == 'rollback' then
    return {reason = 'already-undone', txId = target.tx_id}
  elseif reverted_by and not taken_back[reverted_by] then
    return {reason = 'already-reverted', txId = target.tx_id, revertedBy = reverted_by}
  elseif body == '' and #request.txIds == 1 then
    return {reason = 'empty-transaction'}
  end
  local forward, refusal = recorded.ops_of(body)
  if not forward then return refusal end
  target.writer, target.flips, target.first = header[WRITER], reverts.flips_of(header[HEAD]), #inverses
  target.last, target.bytes = #ops.take_back(forward, inverses) - 1, #body
  taken_back[target.tx_id] = true
end

function job.plan(session)
  local refusal
  targets, refusal = newest_first()
  if not targets then return nil, refusal end
  -- One transaction can always be taken back. Together they must not be too much for one call.
  local most = #targets > 1 and change.room_for_components(session) or nil
  local inverses, taken_back, bytes = {}, {}, 0
  for _, target in ipairs(targets) do
    refusal = add(target, inverses, taken_back)
    if refusal then return nil, refusal end
    bytes = bytes + target.bytes
    if most and #inverses > limits.max_components_per_transaction then return nil, {reason = 'max-components'} end
    if most and bytes > limits.max_transaction_bytes then return nil, {reason = 'max-transaction-bytes'} end
  end
  local plan = recorded.plan({change.new_tx_id()}, inverses)
  plan.source, plan.is_capped, plan.most_components = targets[1].number .. '/' .. #inverses, most ~= nil, most
  return plan
end

-- The targets that have an op which was not left out.
local function taken_back(left_out)
  local is_left_out, taken = {}, {}
  for _, index in ipairs(left_out) do is_left_out[index] = true end
  for _, target in ipairs(targets) do
    local index = target.first
    while index <= target.last and is_left_out[index] do index = index + 1 end
    if index <= target.last or target.last < target.first then taken[#taken + 1] = target end
  end
  return taken
end

function job.add_to_answer(answer, _, left_out)
  answer.transactions = {}
  for i, target in ipairs(taken_back(left_out)) do answer.transactions[i] = target.tx_id end
end

function job.record(session, plan, outcome)
  local flips = {}
  for _, target in ipairs(taken_back(outcome.left_out)) do
    flips[#flips + 1] = {target.tx_id, false, plan.tx_id, target.writer}
    -- To revert a revert puts what that took back into effect again.
    for _, flip in ipairs(reverts.invert(target.flips)) do flips[#flips + 1] = flip end
  end
  reverts.apply(flips, session.writer)
  change.commit('revert', session, plan, outcome, flips)
end

return change.main(job)
