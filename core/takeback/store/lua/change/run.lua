-- What the primitives share while one call's ops run. `guards`, `is_recorded` and `is_capped` come
-- from the call's plan, which `change/change.lua` explains. `mark` is the call's own.
local admission = require('change/admission')
local blame = require('change/blame')
local obstacles = require('change/obstacles')
local properties = require('tree/properties')
local stamps = require('tree/stamps')
local structure = require('tree/structure')

local run = {}

-- Ask each guard. Returns whether to leave this change out.
function run.is_left_out(kind, ...)
  local met = obstacles.met
  for i = 1, #run.guards do
    if run.guards[i][kind] then run.guards[i][kind](...) end
  end
  return request.skip and obstacles.met > met
end

-- For a new op this refuses the call. For a recorded one it is an obstacle among others.
function run.impossible(cause, id)
  if run.is_recorded then return obstacles.note(cause, id) end
  if request.skipMissing and cause == 'unresolvable-target' then return nil end
  local writer, tx_id = blame(id)
  return nil, { reason = cause, componentId = id, changedBy = writer, changedIn = tx_id }
end

function run.birth_of(id)
  return id ~= '' and stamps.record_of(id)[BORN] or ''
end

-- In a hosted tree, a write may change other components too, such as those that are bound to it.
local function admit_reached(id)
  for _, path in ipairs(request.facts.reaches[id] or NONE) do
    local refusal = request.subtree and admission.check_scope(path, #path, id)
      or admission.check_subtree(path)
    if refusal then return refusal end
  end
end

-- `leaves` says that the component leaves its parent.
function run.admit_existing(id, leaves)
  local path = structure.path_to(id)
  if not path then return run.impossible('unresolvable-target', id) end
  local refusal = request.subtree and admission.check_scope(path, leaves and #path - 1 or #path, id)
    or admission.check_subtree(path)
  if not refusal and request.facts and request.facts.reaches then refusal = admit_reached(id) end
  if refusal then return nil, refusal end
  return path
end

function run.admit_parent(id, child)
  local path = structure.path_to(id)
  if not path then return run.impossible('unresolvable-target', id) end
  local refusal = request.subtree and admission.check_scope(path, #path, child)
    or admission.check_ids(path)
  if refusal then return nil, refusal end
  return path
end

-- The type of the component that an op is about to change, which a guard may want to look at.
function run.types_of(op)
  if run.is_recorded then return op[TYPES] or false end
  local types = properties.types(op[ID])
  if run.guards ~= NONE then run.is_left_out('target', op, types) end
  return types
end

return run
