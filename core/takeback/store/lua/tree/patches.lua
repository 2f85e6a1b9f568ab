-- Applying a patch's edits to a component's properties. It happens here rather than in Python so
-- that two writers who patch one value never have to read it first, or try again.
--
-- An edit's STEPS lead from a property's name down into its value. A new patch has RFC 6902's six
-- actions, and all its steps are JSON strings. What is recorded is only add, remove and replace,
-- with the old and the new value, and with numbers for the steps into lists.
local json = require('tree/json')
local properties = require('tree/properties')

local APPEND = '"-"'

local patches = {}

local function index_from(step)
  if type(step) == 'number' then return step end
  return step == '"0"' and 0 or tonumber(match(step, '^"([1-9]%d*)"$') or '')
end

-- What `steps` lead to: {id, steps, container, key, property}. Nil if its container is missing.
local function locate(id, steps)
  local spot = { id = id, steps = { steps[1] }, key = steps[1] }
  if #steps == 1 then return spot end
  local container = properties.open(id, steps[1])
  spot.property = container
  for i = 2, #steps do
    if not container then return nil end
    local items, key = container.items, steps[i]
    if items then key = key == APPEND and #items or index_from(key) end
    if not key or not items and type(key) == 'number' then return nil end
    spot.steps[i], spot.container, spot.key = key, container, items and key + 1 or key
    if i < #steps then
      local values = items or container.members
      container = values[spot.key] and json.open(values[spot.key])
      if container then values[spot.key] = container end
    end
  end
  return spot
end

local function items_at(spot)
  return spot.container and spot.container.items
end

local function value_at(spot)
  if not spot then return '' end
  if not spot.container then return properties.get(spot.id, spot.key) end
  return json.text((items_at(spot) or spot.container.members)[spot.key] or '')
end

-- Replace `old` by `new`, either of which may be absent. Returns the edit to record.
local function write(spot, old, new, follower)
  local items, action = items_at(spot), old == '' and 'add' or new == '' and 'remove' or 'replace'
  if not spot.container then
    properties.swap(spot.id, spot.key, new)
  elseif not items then
    follower = action == 'remove' and json.follower(spot.container, spot.key)
      or action == 'add' and follower
    json.put_member(spot.container, spot.key, new ~= '' and new or nil, follower)
  elseif action == 'replace' then
    items[spot.key] = new
  else
    json.work = json.work + (#items - spot.key) / 20
    if action == 'add' then
      table.insert(items, spot.key, new)
    else
      table.remove(items, spot.key)
    end
  end
  if spot.property then spot.property.size = spot.property.size + #new - #old end
  json.work = json.work + (#old + #new) / 200
  return { action, spot.steps, old, new, follower or nil }
end

local function failed(cause, steps)
  return { reason = cause, steps = steps }
end

local function add(id, steps, value, made)
  local spot = locate(id, steps)
  if not spot or items_at(spot) and spot.key > #items_at(spot) + 1 then
    return failed('patch-path-missing', steps)
  end
  local in_list = items_at(spot)
  made[#made + 1] = write(
    spot,
    in_list and '' or value_at(spot),
    value,
    in_list and steps[#steps] == APPEND and APPEND
  )
  if spot.property and spot.property.size > limits.max_reverse_payload_bytes then
    return failed('patched-value-too-large', steps)
  end
end

local function apply_new(id, edit, made)
  local action, steps = edit[ACTION], edit[STEPS]
  if action == 'add' then return add(id, steps, edit[NEW], made) end
  local source = (action == 'move' or action == 'copy') and edit[FROM]
  local spot = locate(id, source or steps)
  local value = value_at(spot)
  if value == '' then return failed('patch-path-missing', source or steps) end
  if action == 'test' then
    return not json.equal(value, edit[NEW], true) and failed('patch-test-failed', steps) or nil
  end
  if action ~= 'copy' then
    made[#made + 1] = write(spot, value, action == 'replace' and edit[NEW] or '')
  end
  if not source then return nil end
  if #steps - 1 + json.nesting(value) > limits.max_nesting then
    return failed('patched-value-too-deep', steps)
  end
  return add(id, steps, value, made)
end

-- Apply a new patch. Returns the edits that it made, and for each the edit that asked for it.
function patches.apply_new(id, edits, is_capped)
  local made, asked = {}, {}
  for _, edit in ipairs(edits) do
    local refusal = apply_new(id, edit, made)
    if is_capped and json.is_overworked() then
      return nil, failed('patch-too-costly', edit[STEPS])
    end
    if refusal then return nil, refusal end
    for i = #asked + 1, #made do
      asked[i] = edit
    end
  end
  return made, asked
end

-- After others have changed a list, the item that an edit means may have another index.
local function follow_item(spot, value)
  local items = items_at(spot)
  if value == '' then
    spot.key = math.min(spot.key, #items + 1)
  elseif value_at(spot) ~= value and not json.is_overworked() then
    json.work = json.work + #items / 20
    for i = 1, #items do
      if items[i] == value then spot.key = i end
    end
  end
  spot.steps[#spot.steps] = spot.key - 1
end

-- Apply recorded edits, as far as their places still exist. Returns the edits that it made, and any
-- that did not find their old value: each with what it found, and whether its place exists.
function patches.apply_recorded(id, edits)
  local made, surprises = {}, nil
  for _, edit in ipairs(edits) do
    local spot, old, new = locate(id, edit[STEPS]), edit[OLD], edit[NEW]
    local in_list = spot and items_at(spot)
    if in_list then follow_item(spot, old) end
    local found = in_list and old == '' and '' or value_at(spot)
    local is_expected = spot and json.same(old, found)
    if not is_expected then
      surprises = surprises or {}
      surprises[#surprises + 1] = { edit = edit, found = found, has_place = spot ~= nil }
    end
    -- Another item at the same index is not the one to remove, and a missing one has no place.
    local is_lost = in_list and not is_expected and (new == '' or found == '')
    if spot and not is_lost and (found ~= '' or new ~= '') then
      made[#made + 1] = write(spot, found, new, edit[FOLLOWER])
    end
  end
  return made, surprises
end

-- The cell that an edit changes: its property's name, and the part of it, if it is not the whole.
-- A list is one cell, since its indexes shift.
function patches.cell_of(edit)
  local steps, last = edit[STEPS], 1
  while type(steps[last + 1]) == 'string' do
    last = last + 1
  end
  local is_direct = last == #steps
  local part = last > 1
    and { key = concat(steps, '\n', 2, last), is_object = is_direct and json.is_object(edit[OLD]) }
  return steps[1], part or nil, is_direct
end

-- The outermost cells that edits change, in order: {name, part, value}. `value` is what the cell
-- holds afterwards, where an edit says so. `only_appended` tells that nothing in it was overwritten.
function patches.cells_of(edits, asked)
  local all, by_key = {}, {}
  for i, edit in ipairs(edits) do
    local name, part, is_direct = patches.cell_of(edit)
    local key = part and name .. '\n' .. part.key or name
    if not by_key[key] then
      by_key[key] = { name = name, part = part, key = key, only_appended = true }
      all[#all + 1] = by_key[key]
    end
    local cell, steps = by_key[key], asked and asked[i][STEPS]
    cell.value = is_direct and edit[NEW] or nil
    cell.only_appended = cell.only_appended
      and not is_direct
      and edit[ACTION] == 'add'
      and steps
      and steps[#steps] == APPEND
    if part and part.is_object then cell.part.is_object = true end
  end
  local outermost = {}
  for _, cell in ipairs(all) do
    local above = match(cell.key, '^(.*)\n')
    while above and not by_key[above] do
      above = match(above, '^(.*)\n')
    end
    if not above then outermost[#outermost + 1] = cell end
  end
  return outermost
end

return patches
