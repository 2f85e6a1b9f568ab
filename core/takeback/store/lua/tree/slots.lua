-- The slots of an app that has a shape: which one an op means, and whether it has room.
--
-- `model/shapes/slots.py` explains slots, and how a component keeps them as `[]` or `{}`. The app
-- stores a rule for each: {pattern, holds, name, isPlain, slot}. `name` is the JSON-quoted property
-- that the slot lies in, and a plain slot is that property itself. A rule with `*` has no `slot`.
local properties = require('tree/properties')
local stored = require('tree/stored')

local slots = {}
local known_rules
on_call(function()
  known_rules = nil
end)

local function rules()
  known_rules = known_rules or cmsgpack.unpack(call('HGET', META, 'slots'))
  return known_rules
end

local function rule_for(slot)
  for _, rule in ipairs(rules()) do
    if match(slot, rule.pattern) then return rule end
  end
end

function slots.lies_in(name)
  for _, rule in ipairs(app.shape and rules() or NONE) do
    if rule.name == name then return true end
  end
  return false
end

-- As the parent was written, or else as the shape declares it.
local function holds(parent, rule)
  local kept = rule.isPlain and properties.get(parent, rule.name)
  return kept == '[]' and 'list' or kept == '{}' and 'one' or rule.holds
end

-- The slot for a call that names none, or nil and a refusal.
function slots.choose(parent)
  local present, declared_lists = { list = {}, one = {} }, {}
  for _, rule in ipairs(rules()) do
    if rule.slot then
      local kept = properties.get(parent, rule.name)
      if
        rule.isPlain and (kept == '[]' or kept == '{}')
        or stored.siblings(parent, rule.slot):size() > 0
      then
        table.insert(present[holds(parent, rule)], rule.slot)
      end
      if rule.holds == 'list' then table.insert(declared_lists, rule.slot) end
    end
  end
  local choices = present.list[1] and present.list
    or present.one[1] and present.one
    or declared_lists
  if #choices == 1 then return choices[1] end
  return nil, { reason = 'slot-needed', componentId = parent, slots = choices }
end

-- The component in a one-child slot, other than `id`.
function slots.occupant(parent, slot, id)
  local rule = rule_for(slot)
  if not (rule and holds(parent, rule) == 'one') then return nil end
  local list = stored.siblings(parent, slot)
  local first = list:at(0)
  return first ~= id and first or (list:at(1))
end

-- Whether children in this slot would hide what the parent holds there, such as a template.
function slots.is_in_other_use(parent, slot)
  local rule = rule_for(slot)
  if not rule then return false end
  local kept = properties.get(parent, rule.name)
  if rule.isPlain then
    return rule.holds == 'list' and kept ~= '' and kept ~= 'null' and kept ~= '[]' and kept ~= '{}'
  end
  local outer = match(slot, '^[^/]*')
  return rule_for(outer) ~= nil and (kept == '[]' or stored.siblings(parent, outer):size() > 0)
end

return slots
