-- Components' properties. Those of one component are one string of `\n"name":value` lines. Names
-- and values are JSON text, which holds no raw line break, so a property is found and replaced
-- without decoding anything. The empty string stands for an absent value.
--
-- props  hash: id → lines. In a large component, a long value is ELSEWHERE in them and has a field
--        of its own (id, SEP, name), so that changing its neighbours does not copy it.
local Hash = require('hash')
local json = require('tree/json')
local ops = require('ops')

local ELSEWHERE = '\1' -- JSON text has no raw control character
local LARGE_COMPONENT, LONG_VALUE = 4096, 256
local SCANS_BEFORE_SPLIT = 8

local properties = {}
local stored_hash, hash = Hash.of_app('props'), nil
-- By id: how often a large component has been searched; its lines taken apart, once that was
-- often; and the values that patches have opened. The last two go back into `hash` when needed.
local scans, split, opened
on_call(function()
  -- A hosted tree's host has read what the call needs, and nothing is stored.
  hash = request.facts and Hash.new(false, request.facts.props) or stored_hash
  properties.hash, scans, split, opened = hash, NONE, NONE, NONE
end)

-- Lines as an opened JSON object.
function properties.split(lines)
  local object = json.new_object()
  local from = find(lines, '\n', 1, true)
  while from do
    local name_end = json.string_end(lines, from + 1)
    local after = find(lines, '\n', name_end, true)
    json.put_member(
      object,
      sub(lines, from + 1, name_end),
      sub(lines, name_end + 2, (after or 0) - 1)
    )
    from = after
  end
  return object
end

local function join(object)
  local parts = {}
  for i, name in ipairs(json.names(object)) do
    parts[i] = '\n' .. name .. ':' .. object.members[name]
  end
  return concat(parts)
end

-- A large component is taken apart once, rather than searched and copied for each of many ops.
local function split_if_busy(id, lines)
  if scans == NONE then
    scans, split = {}, {}
  end
  scans[id] = (scans[id] or 0) + 1
  if scans[id] > SCANS_BEFORE_SPLIT and not split[id] then split[id] = properties.split(lines) end
  return split[id]
end

-- The value as the lines have it. `new`, if given, takes its place.
local function exchange(id, name, new)
  local lines = hash:get(id) or ''
  local object = #lines > LARGE_COMPONENT and split_if_busy(id, lines)
  if object then
    local old = object.members[name] or ''
    if new then
      json.put_member(object, name, new ~= '' and new or nil)
      object.changed = true
    end
    return old
  end
  local start = '\n' .. name .. ':'
  local from, colon = find(lines, start, 1, true)
  if not from then
    if new then hash:put(id, new == '' and lines or lines .. start .. new) end
    return ''
  end
  local after = find(lines, '\n', colon, true) or #lines + 1
  if new then
    hash:put(id, sub(lines, 1, new == '' and from - 1 or colon) .. new .. sub(lines, after))
  end
  return sub(lines, colon + 1, after - 1)
end

local function replace(id, name, new)
  local goes_elsewhere = #new > LONG_VALUE
    and hash.key
    and #new + #(hash:get(id) or '') > LARGE_COMPONENT
  local old = exchange(id, name, goes_elsewhere and ELSEWHERE or new)
  if old == ELSEWHERE then
    old = hash:get(id .. SEP .. name)
    hash:put(id .. SEP .. name, false)
  end
  if goes_elsewhere then hash:put(id .. SEP .. name, new) end
  return old
end

local function close(id, name)
  local value = opened[id][name]
  opened[id][name] = nil
  if value then replace(id, name, json.text(value)) end
end

local function settle(id)
  for name in pairs(opened[id] or NONE) do
    close(id, name)
  end
  if split[id] and split[id].changed then hash:put(id, join(split[id])) end
  if split[id] then split[id] = nil end
end

function properties.get(id, name)
  if opened[id] then close(id, name) end
  local value = exchange(id, name)
  return value == ELSEWHERE and hash:get(id .. SEP .. name) or value
end

-- Returns the old value.
function properties.swap(id, name, new)
  if opened[id] then close(id, name) end
  return replace(id, name, new)
end

-- A list or an object, opened for changing in place, with its `size` in bytes. Otherwise nil.
function properties.open(id, name)
  if opened == NONE then opened = {} end
  opened[id] = opened[id] or {}
  if not opened[id][name] then
    local text = properties.get(id, name)
    local value = json.open(text)
    if value then
      opened[id][name], value.size = value, #text
    end
  end
  return opened[id][name]
end

-- The lines of the properties that say what type of component this is.
function properties.types(id)
  local stored = hash:get(id) or ''
  if #stored <= LARGE_COMPONENT and not opened[id] and not find(stored, ELSEWHERE, 1, true) then
    return ops.type_lines(stored)
  end
  local lines, names = '', ops.type_names()
  for i = 1, #names do
    local value = properties.get(id, names[i])
    if value ~= '' then lines = lines .. '\n' .. names[i] .. ':' .. value end
  end
  return lines
end

function properties.lines(id)
  if opened[id] or split[id] then settle(id) end
  local lines = hash:get(id) or ''
  if not find(lines, ELSEWHERE, 1, true) then return lines end
  return (
    string.gsub(lines, '\n([^\n]*):\1', function(name)
      return '\n' .. name .. ':' .. hash:get(id .. SEP .. name)
    end)
  )
end

function properties.create(id, lines)
  if #lines > LARGE_COMPONENT and hash.key then
    local object = properties.split(lines)
    for name, value in pairs(object.members) do
      if #value > LONG_VALUE then
        hash:put(id .. SEP .. name, value)
        object.members[name] = ELSEWHERE
      end
    end
    lines = join(object)
  end
  hash:put(id, lines)
end

-- Its `lines` have been read, so that the cache knows every field that goes.
function properties.delete(id)
  local lines = hash:get(id) or ''
  hash:put(id, false)
  if not find(lines, ELSEWHERE, 1, true) then return end
  for name in string.gmatch(lines, '\n([^\n]*):\1') do
    hash:put(id .. SEP .. name, false)
  end
end

-- Put what was opened or taken apart back into `properties.hash`, ready for its flush.
function properties.settle()
  if opened == NONE and split == NONE then return end
  for id in pairs(opened) do
    settle(id)
  end
  for id in pairs(split) do
    settle(id)
  end
end

return properties
