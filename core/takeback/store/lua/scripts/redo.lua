-- Apply the top of the requester's redo stack again. See `change/change.lua`.
local change = require('change/change')
local obstacles = require('change/obstacles')
local ops = require('ops')
local recorded = require('change/recorded')
local reverts = require('journal/reverts')
local stacks = require('session/stacks')

local job = { needs_states = true }

local function gives_back_to_others(forward)
  for _, op in ipairs(forward) do
    if op[MEANT] then return true end
  end
  return false
end

-- Give a patch's edits the old values that `applied` found. An item that was added to a list or
-- removed from one has overwritten nothing.
local function take_old_values(edits, applied)
  local found = {}
  for i = #applied, 1, -1 do
    found[pack(applied[i][STEPS])] = applied[i]
  end
  for _, edit in ipairs(edits) do
    local steps = edit[STEPS]
    local first = found[pack(steps)]
    local is_member = type(steps[#steps]) == 'string'
    if first and (is_member or first[ACTION] == 'replace' and edit[ACTION] == 'replace') then
      edit[OLD] = first[OLD]
      edit[ACTION] = edit[NEW] == '' and 'remove' or edit[OLD] == '' and 'add' or 'replace'
    end
    found[pack(steps)] = nil
  end
end

-- A forced redo has given one piece of later work back, and overwritten another. So the next undo
-- must still expect the writer's own work, and put back what this redo found.
local function on_top_of(applied, meant)
  local kind = applied[KIND]
  if kind == 'remove' then return nil end -- it leaves nothing to expect
  if kind == 'set' then
    for i = 2, #meant[DATA], 3 do
      meant[DATA][i] = applied[DATA][i]
    end
    ops.set_field(meant, BEFORE, applied[BEFORE])
  elseif kind == 'patch' then
    take_old_values(meant[DATA], applied[DATA])
    for key, stamp in pairs(applied[BEFORE][2]) do
      meant[BEFORE][2][key] = stamp
    end
  elseif kind == 'move' then
    for _, place in ipairs({ OLD_PATH, OLD_INDEX, BEFORE, OLD_SLOT }) do
      ops.set_field(meant, place, applied[place])
    end
  end
  return meant
end

function job.plan(session)
  local head, body = stacks.top(session, 'redo')
  if not head then return nil, { reason = 'nothing-to-redo' } end
  local forward, refusal = recorded.ops_of(body)
  if not forward then return nil, refusal end
  -- An undo that only passed over it has overwritten nothing, so there is nothing to give back.
  for i, op in ipairs(head[PASSED] and forward or NONE) do
    forward[i] = op[MEANT] or op
  end
  -- It was passed over, and is in effect again.
  local is_passed = head[PASSED] and not reverts.reverted_by(head[TX_ID])
  if not is_passed then forward = reverts.forget_overtaken(head, forward) end
  local flips = is_passed and NONE or reverts.flips_of(head)
  local is_plain = #flips == 0 and not gives_back_to_others(forward)
  local plan = recorded.plan(head, is_passed and {} or forward, flips, is_plain and head[TX_ID])
  plan.forward, plan.body, plan.is_passed = forward, body, is_passed
  return plan
end

function job.record(session, plan, outcome)
  local head, applied = plan.head, outcome.applied
  local was_reverted = head[PASSED]
  ops.set_field(head, PASSED, false)
  if plan.is_passed then
    return stacks.cross_over(session, 'redo', head, plan.body, plan.forward)
  end

  if gives_back_to_others(plan.forward) then
    local overwriting = obstacles.by_op()
    for i, op in ipairs(applied) do
      local meant = plan.forward[i][MEANT]
      if meant and overwriting[i - 1] then meant = on_top_of(op, meant) end
      ops.set_field(op, MEANT, meant)
    end
    outcome.body = pack(applied)
  end
  if was_reverted then reverts.forget(head[TX_ID]) end
  reverts.apply(plan.flips, session.writer, recorded.settle(plan, outcome))
  change.journal('redo', session, head, outcome)
  stacks.cross_over(session, 'redo', head, outcome.body, applied)
end

return change.main(job)
