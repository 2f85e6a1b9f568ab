-- Where a component goes, in an app that has a shape.
local entries = require('tree/entries')
local links = require('change/links')
local obstacles = require('change/obstacles')
local slots = require('tree/slots')
local stamps = require('tree/stamps')
local stored = require('tree/stored')

local placing = {}
local arrivals, has_new_entries
on_call(function()
  arrivals, has_new_entries = NONE, false
end)

local function slot_of(id)
  return (select(2, stored.place_of(id)))
end

local function note_taken(occupant)
  obstacles.note(
    'slot-taken',
    occupant,
    '"parentId"',
    (stamps.of(stamps.record_of(occupant), stamps.PLACE))
  )
end

-- Give an insert or a move its slot. Returns whether it may go on, or nil and a refusal.
function placing.admit(op, is_recorded)
  local id, parent = op[ID], op[PARENT]
  if not op[SLOT] and op[KIND] == 'move' and stored.parent_of(id) == parent then
    op[SLOT] = slot_of(id)
  end
  if not op[SLOT] then
    local slot, refusal = slots.choose(parent)
    if not slot then return nil, refusal end
    op[SLOT] = slot
  end
  if is_recorded and request.skip then -- only now can the op be left out
    local occupant = slots.occupant(parent, op[SLOT], id)
    if occupant then note_taken(occupant) end
    return not (occupant or app.isFlat and links.would_close_cycle(op))
  end
  if arrivals == NONE then arrivals = {} end
  arrivals[#arrivals + 1] = { id = id, op_index = obstacles.op_index }
  for i = 1, op[KIND] == 'insert' and #op[DATA] or 0, 3 do
    has_new_entries = has_new_entries or entries.is_entry(op[DATA][i])
  end
  return true
end

-- Places are checked once all ops have run, so that one call can swap two children. Returns a refusal.
function placing.check(is_recorded)
  for i = #arrivals, 1, -1 do
    local id, op_index = arrivals[i].id, arrivals[i].op_index
    local parent = stored.parent_of(id)
    local occupant = parent and slots.occupant(parent, slot_of(id), id)
    if occupant and is_recorded then
      obstacles.op_index = op_index
      note_taken(occupant)
    elseif
      occupant or parent and not is_recorded and slots.is_in_other_use(parent, slot_of(id))
    then
      return {
        reason = occupant and 'slot-taken' or 'slot-in-other-use',
        componentId = parent,
        slot = slot_of(id),
        opIndex = op_index,
      }
    end
  end
  if app.isFlat and arrivals[1] and (has_new_entries or entries.count() > 0) then
    return links.check(arrivals, is_recorded)
  end
end

local function is_placeholder(id)
  local named = links.named_by(id)
  return named and not stored.parent_of(named)
end

-- The entry that a component takes the place of: one that names it, or any placeholder that fills
-- a one-child slot.
function placing.placeholder_for(id, parent, slot)
  local named = entries.id_of(parent, id)
  if stored.parent_of(named) == parent and (not slot or slot == slot_of(named)) then
    return named
  end
  slot = slot or slots.choose(parent)
  local occupant = slot and slots.occupant(parent, slot, id)
  return occupant and is_placeholder(occupant) and occupant or nil
end

return placing
