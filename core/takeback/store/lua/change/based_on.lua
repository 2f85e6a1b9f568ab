-- The guard of a call that is based on a revision: it must not overwrite, move or remove what
-- another writer has changed after that. An undo is a change too, so this asks who touched a cell
-- last, and not only whose write is in effect.
--
-- basedOn          the revision
-- replacing        for each op, a revision of its own or false
-- seen             by id, the revision at which the caller last saw that component
-- unchangedSince   as basedOn, but the caller's own changes count as well
local journal = require('journal/journal')
local obstacles = require('change/obstacles')
local properties = require('tree/properties')
local stamps = require('tree/stamps')
local structure = require('tree/structure')

local PLACE, CHILDREN = stamps.PLACE, stamps.CHILDREN

local guard = {}

local function has_older(bases)
  for _, base in pairs(bases) do
    if base and base < journal.revision then return true end
  end
end

-- There is nothing to look for unless the app has changed after one of the call's revisions.
function guard.is_needed()
  return (request.basedOn or math.huge) < journal.revision
    or (request.unchangedSince or math.huge) < journal.revision
    or request.replacing and has_older(request.replacing)
    or request.seen and has_older(request.seen)
end

local function base_of(id)
  local base = request.replacing and request.replacing[obstacles.op_index + 1] or request.basedOn
  local seen = request.seen and request.seen[id]
  return base and seen and math.min(base, seen) or base or seen
end

-- `mark`, if it is too new. What this very call has done is newer than the app's revision.
local function too_new(mark, base)
  local revision = stamps.revision_of(mark)
  if revision > journal.revision then return nil end
  if request.unchangedSince and revision > request.unchangedSince then return mark end
  return base and revision > base and not stamps.is_own(mark) and mark or nil
end

local function change_in(cell, base)
  return cell
    and (too_new(cell[LAST], base) or too_new(cell[OTHER], base) or too_new(cell[MARK], base))
end

local function arrival_of(record, base)
  return too_new(record[BORN], base) or too_new(record[ARRIVED], base)
end

-- A change to a property, or to what lies above, at or beneath one `part` of it.
local function change_within(cell, part, base)
  local mark = change_in(cell, base)
  local parts = not mark and cell and cell[PARTS]
  if not parts then return mark end
  local key = part and part.key
  while key and not mark do
    mark, key = change_in(parts[key], base), match(key, '^(.*)\n')
  end
  local beneath = not part and parts or part.is_object and stamps.parts_under(parts, part.key)
  for _, each in pairs(beneath or NONE) do
    mark = mark or change_in(each, base)
  end
  return mark
end

local function note(id, name, mark, found)
  if mark then
    obstacles.note('changed-after', id, name == PLACE and '"parentId"' or name, mark, nil, found)
  end
end

local function check_cell(id, name, part, found)
  local record, base = stamps.record_of(id), base_of(id)
  local cell = stamps.cell(record, name) or found == '' and record[FORGOTTEN]
  note(id, name, arrival_of(record, base) or change_within(cell, part, base), found)
end

function guard.set(op, number, found)
  check_cell(op[ID], op[DATA][3 * number - 2], nil, found)
end

function guard.patch(op, cells)
  for _, cell in ipairs(cells) do
    if not cell.only_appended or request.unchangedSince then
      check_cell(op[ID], cell.name, cell.part)
    end
  end
end

function guard.insert(op)
  local parent = op[PARENT]
  if parent ~= '' then
    note(
      parent,
      CHILDREN .. (op[SLOT] or ''),
      too_new(stamps.record_of(parent)[BORN], base_of(parent))
    )
  end
end

function guard.move(op)
  check_cell(op[ID], PLACE)
  guard.insert(op)
end

function guard.remove(op, nodes)
  local ids = structure.ids_of(nodes)
  stamps.load(ids)
  for _, id in ipairs(ids) do
    local record, base = stamps.record_of(id), base_of(id) or base_of(op[ID])
    local mark = arrival_of(record, base)
    if mark and id == op[ID] then
      note(id, PLACE, mark)
    elseif mark then
      local parent, slot = structure.tree.place_of(id)
      note(parent, CHILDREN .. slot, mark)
    end
    for name in pairs(not mark and record[CELLS] or NONE) do
      local change = change_within(stamps.cell(record, name), nil, base)
      local found = change and stamps.is_property(name) and properties.get(id, name)
      note(id, name, change, found or nil)
    end
  end
end

return guard
