-- The limits on one transaction, which keep any call from holding Redis for long. Each is checked
-- before the work that it bounds. What is already on a stack may always be taken back, so an undo
-- or a redo has no budget.
local properties = require('tree/properties')
local structure = require('tree/structure')

-- Very many properties are work too, so beyond the first few in an op they count as components.
local FREE_PROPERTIES, SET_PER_COMPONENT, CREATED_PER_COMPONENT = 30, 3, 10
local LARGE_COMPONENT = 4096

local budget = {}
local most_components, counted, reverse_bytes

local function spend(components)
  budget.components = budget.components + components
  return budget.components > most_components and { reason = 'max-components' }
end

local function weight_of(count, per_component)
  return count > FREE_PROPERTIES and math.floor((count - FREE_PROPERTIES) / per_component) or 0
end

local function spend_on_subtree(nodes, is_created)
  local components = #nodes / 3
  for i = 1, #nodes, 3 do
    counted[nodes[i]] = true
    if is_created and #nodes[i + 2] > LARGE_COMPONENT then
      components = components
        + weight_of(select(2, string.gsub(nodes[i + 2], '\n', '')), CREATED_PER_COMPONENT)
    end
  end
  return spend(components)
end

-- A component that several ops change counts once.
local function spend_on(op)
  local kind, id = op[KIND], op[ID]
  if kind == 'insert' then return spend_on_subtree(op[DATA], true) end
  if kind == 'remove' then return nil end
  local components = counted[id] and 0 or 1
  counted[id] = true
  local changes = kind == 'set' and #op[DATA] / 3 or kind == 'patch' and #op[DATA] or 0
  return spend(components + weight_of(changes, SET_PER_COMPONENT))
end

-- These two return a refusal if the ops are too much.
function budget.begin(plan, list)
  most_components, counted, reverse_bytes, budget.components = plan.most_components, {}, 0, 0
  for i = 1, most_components and #list or 0 do
    local refusal = spend_on(list[i])
    if refusal then return refusal end
  end
end

function budget.spend_on_reverse(applied)
  local kind, data, bytes = applied[KIND], applied[DATA], 0
  if kind == 'set' then
    for i = 1, #data, 3 do
      bytes = bytes + #data[i] + #data[i + 1]
    end
  elseif kind == 'patch' then
    for _, edit in ipairs(data) do
      bytes = bytes + #edit[OLD]
    end
  elseif kind == 'remove' then
    for i = 1, #data, 3 do
      bytes = bytes + #data[i] + #data[i + 2]
    end
  end
  reverse_bytes = reverse_bytes + bytes
  return bytes > limits.max_reverse_payload_bytes and { reason = 'max-reverse-payload-bytes' }
    or reverse_bytes > limits.max_transaction_bytes and { reason = 'max-transaction-bytes' }
    or kind == 'remove' and spend_on_subtree(data)
end

-- A subtree that is to be removed, with its positions. Or nil and a refusal, as soon as it has
-- proved too large.
function budget.read_subtree(id)
  if not most_components then return structure.subtree(id, properties.lines) end
  local bytes = 0
  local function lines_while_they_fit(each)
    local lines = bytes <= limits.max_reverse_payload_bytes and properties.lines(each) or ''
    bytes = bytes + #lines
    return lines
  end
  local room = math.max(most_components - budget.components, 1)
  local nodes, positions = structure.subtree(id, lines_while_they_fit, nil, room)
  if not nodes then return nil, { reason = 'max-components' } end
  if bytes > limits.max_reverse_payload_bytes then
    return nil, { reason = 'max-reverse-payload-bytes' }
  end
  return nodes, positions
end

return budget
