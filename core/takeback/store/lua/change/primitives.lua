-- The one way into a tree. Each primitive finds its component's live path, passes admission, lets
-- the guards look, and changes the cached tree and its stamps. It returns the op as it was applied,
-- with everything that its inverse needs; or nil if it was left out, and then perhaps a refusal.
--
-- A new op stamps what it writes with the call's mark. A recorded one, from a stack or the journal,
-- puts back the stamps that are its AFTER. Those, and its BEFORE, are:
--   set      {the component's birth, a stamp for each property}
--   patch    {its birth, the stamps by cell}
--   move     {its birth, the mark of its place, the parent's birth, its position}
--   subtree  {the parent's birth, the root's birth, other stamps by id, the nodes' positions}, on
--            the side where the subtree is in the tree
local admission = require('change/admission')
local budget = require('change/budget')
local obstacles = require('change/obstacles')
local ops = require('ops')
local pacing = require('pacing')
local placing = require('change/placing')
local properties = require('tree/properties')
local property_ops = require('change/property_ops')
local run = require('change/run')
local stamps = require('tree/stamps')
local structure = require('tree/structure')
local structure_ops = require('change/structure_ops')

local primitives = {
  set = property_ops.set,
  patch = property_ops.patch,
  insert = structure_ops.insert,
  remove = structure_ops.remove,
  move = structure_ops.move,
}

-- A method call on a hosted tree: admitted like a write, and never recorded.
function primitives.method(op)
  local path, refusal = run.admit_existing(op[ID])
  return path and { 'method', op[ID], path, op[DATA] }, refusal
end

local function load_ahead(list)
  pacing.end_stage()
  local ids = {}
  for i = 1, #list do
    ids[i] = list[i][ID]
  end
  structure.tree.load(ids)
  properties.hash:load(ids)
  stamps.load(ids)
  admission.load(ids)
end

-- Apply `list` to the cached tree. Returns the applied ops, how many components they change, and
-- the indexes of the ops that were left out; or nil and a refusal.
return function(list, plan, mark)
  run.guards, run.mark = plan.guards, mark
  run.is_recorded, run.is_capped = plan.is_recorded, plan.is_capped
  local too_much = budget.begin(plan, list)
  if too_much then return nil, too_much end
  if #list > 2 then load_ahead(list) end
  local applied, left_out, offset = {}, {}, request.offset or 0
  for i = 1, #list do
    obstacles.op_index = offset + i - 1
    local op, refusal
    if app.isFlat and not (run.is_recorded or request.planned) then
      op, refusal = structure_ops.remove_placeholder(list[i])
      applied[#applied + 1] = op
    end
    if not refusal then
      op, refusal = primitives[list[i][KIND]](list[i])
    end
    if op and run.is_capped then refusal = budget.spend_on_reverse(op) end
    if refusal then
      refusal.opIndex = obstacles.asked_index()
      return nil, not refusal.redirect and obstacles.refusal() or refusal
    end
    if op then
      applied[#applied + 1] = op
    else
      left_out[#left_out + 1] = obstacles.op_index
    end
    pacing.note(op and ops.size_of(op) or 1)
  end
  local refusal = app.shape and placing.check(run.is_recorded) or obstacles.refusal()
  if refusal then return nil, refusal end
  return applied, budget.components, left_out
end
