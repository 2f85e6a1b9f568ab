-- A component's properties are one string of `\n"name":value` lines. Names and values are JSON
-- text, which holds no raw line break, so a property is found and replaced without decoding
-- anything. The empty string stands for an absent value.

-- The value, and the span of its whole line.
local function get_property(lines, name)
  local from, colon = find(lines, '\n' .. name .. ':', 1, true)
  if not from then return '', #lines + 1, #lines end
  local to = (find(lines, '\n', colon, true) or #lines + 1) - 1
  return sub(lines, colon + 1, to), from, to
end

local function string_end(text, quote)
  local at = find(text, '["\\]', quote + 1)
  while sub(text, at, at) == '\\' do at = find(text, '["\\]', at + 2) end
  return at
end

local function split_properties(lines)
  local names, values = {}, {}
  for line in string.gmatch(lines, '[^\n]+') do
    local last = string_end(line, 1)
    names[#names + 1] = sub(line, 1, last)
    values[names[#names]] = sub(line, last + 2)
  end
  return names, values
end

-- `changes` is {name, old, new, ...}. Returns the new lines, and the changes with the true `old`.
local function set_properties(lines, changes)
  local made = {false, false, false}
  if #changes <= 3 * 16 then
    for i = 1, #changes, 3 do
      local name, new = changes[i], changes[i + 2]
      local old, from, to = get_property(lines, name)
      made[i], made[i + 1], made[i + 2] = name, old, new
      if new == '' then
        lines = sub(lines, 1, from - 1) .. sub(lines, to + 1)
      else
        lines = sub(lines, 1, from - 1) .. '\n' .. name .. ':' .. new .. sub(lines, to + 1)
      end
    end
    return lines, made
  end
  -- One pass, since splicing for each of many names would be quadratic.
  local names, values = split_properties(lines)
  local parts = {}
  for i = 1, #changes, 3 do
    local name = changes[i]
    if not values[name] then names[#names + 1] = name end
    made[i], made[i + 1], made[i + 2] = name, values[name] or '', changes[i + 2]
    values[name] = changes[i + 2]
  end
  for _, name in ipairs(names) do
    if values[name] ~= '' then parts[#parts + 1] = '\n' .. name .. ':' .. values[name] end
  end
  return concat(parts), made
end

-- The JSON text at `at` with its objects' members sorted, and where it ends.
local function sorted_json(text, at)
  local opener = sub(text, at, at)
  if opener ~= '{' and opener ~= '[' then
    local last = opener == '"' and string_end(text, at) or find(text, '[,%]}]', at) - 1
    return sub(text, at, last), last + 1
  end
  local closer, parts = opener == '{' and '}' or ']', {}
  at = at + 1
  while sub(text, at, at) ~= closer do
    if #parts > 0 then at = at + 1 end
    local name, value = '', nil
    if opener == '{' then name = sub(text, at, string_end(text, at) + 1) end
    value, at = sorted_json(text, at + #name)
    parts[#parts + 1] = name .. value
  end
  if opener == '{' then table.sort(parts) end
  return opener .. concat(parts, ',') .. closer, at + 1
end

-- The order of an object's members is kept, but is no difference, unless the value is so large
-- that sorting it would hold Redis up.
local function same_value(a, b)
  if a == b then return true end
  return #a == #b and #a <= 65536 and find(a, '{', 1, true) ~= nil
    and find(a, '^[{[]') ~= nil and find(b, '^[{[]') ~= nil
    and (sorted_json(a, 1)) == (sorted_json(b, 1))
end

local function types_only(lines)
  local _, from, to = get_property(lines, '"ntype"')
  local _, class_from, class_to = get_property(lines, '"className"')
  return sub(lines, from, to) .. sub(lines, class_from, class_to)
end
