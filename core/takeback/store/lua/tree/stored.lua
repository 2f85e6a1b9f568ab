-- The structure of a tree in Redis. `tree/hosted.lua` has the same functions for a hosted one.
--
--   load(ids)                  read these in one go, ahead of their use
--   parent_of(id)              '' for a component without a parent, nil if there is no such id
--   place_of(id)               parent, slot and position
--   height_of(id)              levels beneath it: an upper bound
--   siblings(parent, slot)     that list, which `tree/structure.lua` keeps in step with `put`
--   children(id, most)         ids, slot after slot
--   put(id, parent, slot, position, height), drop(id), is_root(id), flush()
--
-- links  hash: id → the position's first level, height (3 digits) and parent; then, unless both are
--        empty, SEP, the position's other levels, SEP and the slot
local Hash = require('hash')
local Siblings = require('tree/siblings')
local entries = require('tree/entries')
local pacing = require('pacing')
local properties = require('tree/properties')
local saving = require('checkpoints/saving')

local stored = { KEY_NAMES = { 'props', 'links', 'order' } }
local links = Hash.of_app('links')
-- By id: its lists of children that this call has used, and whether its stored children are gone.
local lists, emptied
on_call(function()
  lists, emptied = NONE, NONE
end)

local function parse(link)
  local stop = find(link, SEP, 20, true)
  if not stop then return sub(link, 20), '', sub(link, 1, 16) end
  local before_slot = find(link, SEP, stop + 1, true)
  local position = sub(link, 1, 16) .. sub(link, stop + 1, before_slot - 1)
  return sub(link, 20, stop - 1), sub(link, before_slot + 1), position
end

function stored.load(ids)
  links:load(ids)
end

function stored.parent_of(id)
  if id == app.root then return '' end
  local link = links.values[id] or links:get(id)
  return link and match(link, '[^\255]*', 20) or nil
end

function stored.place_of(id)
  return parse(links:get(id))
end

function stored.height_of(id)
  return tonumber(sub(links:get(id), 17, 19))
end

-- Reading more components than this in one script would hold Redis for too long.
stored.MOST_READ_AT_ONCE = 5000

function stored.is_large()
  return call('HLEN', links.key) > stored.MOST_READ_AT_ONCE
end

function stored.is_root(id)
  return id == app.root
end

local function has_stored_children(id)
  local is_new = links.earlier and links.earlier[id] == false
  return not (is_new or emptied[id]) and (id == '' or stored.height_of(id) > 0)
end

function stored.siblings(parent, slot)
  if lists == NONE then lists = {} end
  local slots = lists[parent] or {}
  lists[parent] = slots
  slots[slot] = slots[slot]
    or has_stored_children(parent) and Siblings.load(parent, slot)
    or Siblings.empty()
  return slots[slot]
end

-- The stored children that are still there, and those that this call has added.
local function with_changes(parent, stored_ids)
  local ids, slot_of, position_of = {}, {}, {}
  local function note(id)
    if slot_of[id] or stored.parent_of(id) ~= parent then return end
    ids[#ids + 1], slot_of[id], position_of[id] = id, select(2, stored.place_of(id))
  end
  links:load(stored_ids)
  for _, id in ipairs(stored_ids) do
    note(id)
  end
  for _, list in pairs(lists[parent]) do
    for _, id in ipairs(list:added_ids()) do
      note(id)
    end
  end
  table.sort(ids, function(a, b)
    if slot_of[a] ~= slot_of[b] then return slot_of[a] < slot_of[b] end
    return position_of[a] < position_of[b]
  end)
  return ids
end

function stored.children(id, most)
  if lists[id] then
    return with_changes(id, has_stored_children(id) and Siblings.stored_ids(id) or NONE)
  end
  return has_stored_children(id) and Siblings.stored_ids(id, most) or NONE
end

function stored.put(id, parent, slot, position, height)
  local link = sub(position, 1, 16) .. string.format('%03d', height) .. parent
  if #position > 16 or slot ~= '' then link = link .. SEP .. sub(position, 17) .. SEP .. slot end
  links:put(id, link)
end

function stored.drop(id)
  if emptied == NONE then emptied = {} end
  emptied[id] = true
  if lists[id] then lists[id] = nil end
  links:put(id, false)
end

local function flush_order()
  local removed, added, more_entries = {}, {}, 0
  for id, earlier in pairs(links.earlier) do
    local link = links.values[id]
    local old = earlier and Siblings.member(id, parse(earlier))
    local new = link and Siblings.member(id, parse(link))
    if old ~= new then
      removed[#removed + 1], added[#added + 1] = old or nil, new or nil
    end
    if entries.is_entry(id) then
      more_entries = more_entries + (link and 1 or 0) - (earlier and 1 or 0)
    end
  end
  entries.add_to_count(more_entries)
  Siblings.store(removed, added)
end

function stored.flush()
  properties.settle()
  saving.before_flush('p', properties.hash)
  saving.before_flush('l', links)
  properties.hash:flush()
  if not links.earlier then return end
  pacing.end_stage()
  flush_order()
  links:flush()
end

return stored
