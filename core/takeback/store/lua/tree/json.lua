-- Just enough JSON to change one part of a value and copy the rest as text. Lua's own decoders
-- change numbers, nulls and empty containers, so no user's value ever goes through them.
--
-- The text is compact, as Python wrote it. An opened value is {items} for a list, or
-- {members, after, before, count} for an object, whose names are linked in a ring to keep their
-- order. Its items and members are text until they are opened too.

local json = { work = 0 } -- steps taken in this call, so that a caller can stop before it stalls Redis
on_call(function()
  json.work = 0
end)

local MOST_WORK = 500000 -- a fifth of a second or so

function json.is_overworked()
  return json.work > MOST_WORK
end

local byte = string.byte
local QUOTE, BACKSLASH, OPEN_LIST, OPEN_OBJECT = byte('"\\[{', 1, 4)

function json.string_end(text, quote)
  local at = find(text, '"', quote + 1, true)
  while byte(text, at - 1) == BACKSLASH do
    local before = at - 2
    while byte(text, before) == BACKSLASH do
      before = before - 1
    end
    if (at - before) % 2 == 1 then break end -- the backslashes only escape one another
    at, json.work = find(text, '"', at + 1, true), json.work + 1
  end
  return at
end
local string_end = json.string_end

-- Where the value that starts at `at` ends, and how many levels of containers it has.
local function value_end(text, at)
  local first = byte(text, at)
  if first == QUOTE then return string_end(text, at), 0 end
  if first ~= OPEN_LIST and first ~= OPEN_OBJECT then
    return (find(text, '[,%]}]', at) or #text + 1) - 1, 0
  end
  local depth, deepest, steps = 1, 1, 0
  while depth > 0 do
    at, steps = find(text, '["%[%]{}]', at + 1), steps + 1
    local found = byte(text, at)
    if found == QUOTE then
      at = string_end(text, at)
    elseif found == OPEN_LIST or found == OPEN_OBJECT then
      depth = depth + 1
      if depth > deepest then deepest = depth end
    else
      depth = depth - 1
    end
  end
  json.work = json.work + steps
  return at, deepest
end

function json.nesting(text)
  return select(2, value_end(text, 1))
end

function json.is_object(text)
  return byte(text, 1) == OPEN_OBJECT
end

function json.is_container(text)
  return byte(text, 1) == OPEN_OBJECT or byte(text, 1) == OPEN_LIST
end

local ENDS = '' -- no member has this name, since names are quoted

function json.new_object()
  return { members = {}, after = { [ENDS] = ENDS }, before = { [ENDS] = ENDS }, count = 0 }
end

-- Set a member of an opened object, or delete it with nil. A new one comes before the member
-- `follower` if there is one, and otherwise last.
function json.put_member(object, name, value, follower)
  local after, before = object.after, object.before
  if value == nil and after[name] then
    after[before[name]], before[after[name]] = after[name], before[name]
    after[name], before[name], object.count = nil, nil, object.count - 1
  elseif value ~= nil and not after[name] then
    local next_name = follower and after[follower] and follower or ENDS
    local previous = before[next_name]
    after[previous], after[name], before[name], before[next_name] = name, next_name, previous, name
    object.count = object.count + 1
  end
  object.members[name] = value
end

-- The name of the member that comes after this one, or nil.
function json.follower(object, name)
  return object.after[name] ~= ENDS and object.after[name] or nil
end

function json.names(object)
  local names, after, name = {}, object.after, ENDS
  for i = 1, object.count do
    name = after[name]
    names[i] = name
  end
  return names
end

-- One level of a list or an object. Any other value gives nil.
function json.open(text)
  if type(text) == 'table' then return text end
  if not json.is_container(text) then return nil end
  local opened, at, count = json.is_object(text) and json.new_object() or { items = {} }, 2, 0
  while at < #text do
    local name = not opened.items and sub(text, at, string_end(text, at))
    if name then at = at + #name + 1 end
    local last = value_end(text, at)
    count = count + 1
    if name then
      json.put_member(opened, name, sub(text, at, last))
    else
      opened.items[count] = sub(text, at, last)
    end
    at = last + 2
  end
  json.work = json.work + count * 2 + #text / 200
  return opened
end

function json.text(value)
  if type(value) == 'string' then return value end
  local parts = {}
  for i, item in ipairs(value.items or NONE) do
    parts[i] = json.text(item)
  end
  for i, name in ipairs(value.members and json.names(value) or NONE) do
    parts[i] = name .. ':' .. json.text(value.members[name])
  end
  json.work = json.work + #parts
  if value.items then return '[' .. concat(parts, ',') .. ']' end
  return '{' .. concat(parts, ',') .. '}'
end

-- Integers are compared as text, since Lua would round the long ones.
local function same_number(a, b)
  return (find(a, '[.eE]') or find(b, '[.eE]')) and tonumber(a) and tonumber(a) == tonumber(b)
end

-- The order of an object's members is no difference. With `by_number`, neither is 1 from 1.0. A call
-- that is overworked looks no further, and takes different text for different values.
function json.equal(a, b, by_number)
  if a == b then return true end
  if byte(a, 1) ~= byte(b, 1) or not json.is_container(a) then
    return by_number and same_number(a, b) or false
  end
  if json.is_overworked() then return false end
  a, b = json.open(a), json.open(b)
  local ours, theirs = a.items or a.members, b.items or b.members
  if (a.count or #a.items) ~= (b.count or #b.items) then return false end
  for key, value in pairs(ours) do
    if not (theirs[key] and json.equal(value, theirs[key], by_number)) then return false end
  end
  return true
end

-- As `equal`, but a value that is so large that opening it would hold Redis up must match as text.
function json.same(a, b)
  return a == b or #a == #b and #a <= 65536 and json.equal(a, b)
end

return json
