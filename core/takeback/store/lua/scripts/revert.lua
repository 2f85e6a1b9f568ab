-- Take back anyone's transactions, newest first, as one new transaction. See `change/change.lua`.
--
-- txIds, name, source, meta
-- isSelection   a transaction without ops is taken back like any other, so it is not selected again
-- entries       take back the ops of these journal entries, in this order, instead of each
--               transaction's own; see `tools/rewinding.py`
--
-- Answers with `transactions`: those of which anything was taken back.
local change = require('change/change')
local journal = require('journal/journal')
local lookup = require('journal/lookup')
local open = require('session/open')
local ops = require('ops')
local recorded = require('change/recorded')
local reverts = require('journal/reverts')
local sessions = require('session/sessions')

local job = { needs_states = true }
local targets -- each {number of its latest entry, tx_id, bytes, flips, the index of its first op}

local MOST_OPEN_SEARCHED = 1000

local function still_open(tx_id)
  for _, writer in ipairs(call('ZRANGE', open.key, -MOST_OPEN_SEARCHED, -1)) do
    local state = sessions.live_state(writer)
    if state and state.open == tx_id then
      return { reason = 'transaction-still-open', txId = tx_id }
    end
  end
end

local function newest_first()
  local found = {}
  for i, tx_id in ipairs(request.txIds) do
    found[i] = { number = lookup.latest(tx_id), tx_id = tx_id }
    if not found[i].number then
      local unfinished = sessions.catch_up()
      found[i].number = lookup.latest(tx_id)
      if not found[i].number then
        return nil, unfinished or still_open(tx_id) or lookup.not_found()
      end
    end
  end
  table.sort(found, function(a, b)
    return a.number > b.number
  end)
  return found
end

-- Add the ops that take a transaction back. Returns a refusal if it cannot be.
local function add(target, inverses, states)
  local tx_id, header, body = target.tx_id, lookup.read(target.number)
  local reverted_by, latest_body = reverts.state_of(tx_id)
  body = latest_body or body
  if states[tx_id] == nil then states[tx_id] = reverted_by end
  target.flips, target.first, target.bytes = NONE, #inverses, #body
  if header[EVENT] == 'undo' or header[EVENT] == 'rollback' then
    return { reason = 'already-undone', txId = tx_id }
  elseif states[tx_id] and not reverted_by then
    return nil -- a later target had brought it back, so it has gone with that one
  elseif states[tx_id] then
    return { reason = 'already-reverted', txId = tx_id, revertedBy = states[tx_id] }
  end
  local forward, refusal = recorded.ops_of(body)
  if not forward then return refusal end
  forward = reverts.forget_overtaken(header[HEAD], forward, true, states)
  if #forward == 0 and not request.isSelection then return { reason = 'empty-transaction' } end
  -- To revert a revert puts what that took back into effect again.
  local flips = reverts.invert(reverts.flips_of(header[HEAD]))
  for _, flip in ipairs(flips) do
    states[flip[1]] = flip[3]
  end
  states[tx_id] = change.new_tx_id()
  local count = #flips == 0 and #forward or 0
  table.insert(flips, 1, { tx_id, false, states[tx_id], header[WRITER], count, false, count > 0 })
  target.flips = flips
  ops.take_back(forward, inverses)
end

local function too_much(inverses, bytes)
  if #inverses > limits.max_components_per_transaction then return { reason = 'max-components' } end
  if bytes > limits.max_transaction_bytes then return { reason = 'max-transaction-bytes' } end
end

-- The ops that take back `request.entries`, or nil and a refusal. The targets' flips are then left
-- without ops. Flips that change no state follow them, and say whose each op is.
local function rewind(states)
  local inverses, flips, bytes = {}, {}, 0
  for _, number in ipairs(request.entries) do
    local header, body = lookup.read(number)
    if not header then return nil, lookup.not_found() end
    local list, refusal = recorded.ops_of(body)
    if not list then return nil, refusal end
    for i = #list, 1, -1 do
      inverses[#inverses + 1] = ops.invert(list[i])
    end
    bytes = bytes + #body
    refusal = too_much(inverses, bytes)
    if refusal then return nil, refusal end
    local owners = header[HEAD][FLIPS]
      or { { header[HEAD][TX_ID], false, false, header[WRITER], #list } }
    for _, owner in ipairs(header[EVENT] == 'undo' and owners or reverts.invert(owners)) do
      local tx_id, _, _, writer, count = unpack(owner)
      if states[tx_id] == nil then states[tx_id] = reverts.reverted_by(tx_id) end
      if count > 0 then
        flips[#flips + 1] = { tx_id, states[tx_id], states[tx_id], writer, count }
      end
    end
  end
  for _, target in ipairs(targets) do
    for _, flip in ipairs(target.flips) do
      flip[OP_COUNT] = 0
    end
  end
  targets[#targets + 1] = { flips = flips, first = 0 }
  return inverses
end

function job.plan(session)
  local refusal
  targets, refusal = newest_first()
  if not targets then return nil, refusal end
  -- One transaction can always be taken back. Together they must not be too much for one call.
  local most = #targets > 1 and change.room_for_components(session) or nil
  local inverses, states, bytes = {}, {}, 0
  for _, target in ipairs(targets) do
    refusal = add(target, inverses, states)
    if refusal then return nil, refusal end
    bytes = bytes + target.bytes
    refusal = most and too_much(inverses, bytes)
    if refusal then return nil, refusal end
  end
  if request.entries then
    inverses, refusal = rewind(states)
  end
  if not inverses then return nil, refusal end
  local flips = {}
  for _, target in ipairs(targets) do
    for _, flip in ipairs(target.flips) do
      flips[#flips + 1] = flip
    end
  end
  local plan = recorded.plan({ change.new_tx_id() }, inverses, flips)
  plan.source, plan.is_capped, plan.most_components =
    targets[1].number .. '/' .. #inverses, most ~= nil, most
  return plan
end

-- The flips that the revert makes, and the ids of the targets that it takes anything back of.
local function outcome_without(left_out)
  local is_left_out, made, tx_ids = {}, {}, {}
  for _, index in ipairs(left_out) do
    is_left_out[index] = true
  end
  for _, target in ipairs(targets) do
    local flips, index, total = {}, target.first, 0
    for _, flip in ipairs(target.flips) do
      local tx_id, before, after, writer, planned = unpack(flip)
      local count = 0
      for each = index, index + planned - 1 do
        count = count + (is_left_out[each] and 0 or 1)
      end
      if count > 0 or planned == 0 then
        flips[#flips + 1] = { tx_id, before, after, writer, count, journal.next(), flip[IS_WHOLE] }
      end
      index, total = index + planned, total + count
    end
    if total > 0 or index == target.first then
      tx_ids[#tx_ids + 1] = target.tx_id
      for _, flip in ipairs(flips) do
        made[#made + 1] = flip
      end
    end
  end
  return made, tx_ids
end

function job.add_to_answer(answer, _, left_out)
  answer.transactions = select(2, outcome_without(left_out))
end

function job.record(session, plan, outcome)
  local bodies = recorded.settle(plan, outcome)
  local flips = outcome_without(outcome.left_out)
  reverts.apply(flips, session.writer, bodies)
  change.commit('revert', session, plan, outcome, flips)
end

return change.main(job)
