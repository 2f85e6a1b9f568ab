-- The guard of an undo, a redo, a rollback and a revert: each op must find what it left.
--
-- Later work is known by its stamp, so an equal value hides nothing. Values are compared as well,
-- for what has no stamp: a person's edit in a hosted tree, and work from before stored format 2.
local comparison = require('change/comparison')
local journal = require('journal/journal')
local json = require('tree/json')
local lookup = require('journal/lookup')
local obstacles = require('change/obstacles')
local patches = require('tree/patches')
local reverts = require('journal/reverts')
local stamps = require('tree/stamps')
local structure = require('tree/structure')

local PLACE, CHILDREN, revision_of = stamps.PLACE, stamps.CHILDREN, stamps.revision_of

local guard = {}
-- A redo is a write like any other to what lies beneath it, so it does not mind if that has been
-- taken back meanwhile. `redoing` is the transaction that its writer redoes, and `reverts_by_op` has
-- for each op that comes back from a revert the id of that revert.
local redoing, reverts_by_op

local function note(id, property, mark, expected, found)
  obstacles.note('later-work', id, property, mark, expected, found)
end

-- Where two stamps differ, the newest of the marks that were found, and the one expected there.
local function difference(expected, found)
  if expected == found then return nil end
  local expected_mark, expected_parts = stamps.open(expected)
  local found_mark, found_parts = stamps.open(found)
  local newest, instead_of
  local function compare(key)
    local was = stamps.mark_within(expected_mark, expected_parts, key)
    local is = stamps.mark_within(found_mark, found_parts, key)
    local is_forgotten = key
      and not (found_parts and found_parts[key])
      and revision_of(is) < revision_of(was)
    if was ~= is and not is_forgotten and (not newest or revision_of(is) > revision_of(newest)) then
      newest, instead_of = is, was
    end
  end
  compare(nil)
  for key in pairs(expected_parts or NONE) do
    compare(key)
  end
  for key in pairs(found_parts or NONE) do
    compare(key)
  end
  return newest, instead_of
end

-- Whether the write has come back since the latest entry about the transaction `taker`. Force can
-- uncover a write that has been taken back, and that one has not.
local function came_back_since(mark, taker)
  local _, tx_id = stamps.parse(mark)
  if not tx_id then return false end
  local reverted_by, _, flipped_at = reverts.state_of(tx_id)
  if reverted_by or select(3, lookup.transaction(tx_id)) then return false end
  return math.max(lookup.latest(tx_id) or 0, flipped_at or 0) > (lookup.latest(taker) or 0)
end

-- The call that changed a cell last, before this one.
local function last_change(cell)
  return revision_of(cell[LAST]) <= journal.revision and cell[LAST] or cell[OTHER]
end

-- Judge a cell by its stamp: the mark that is in the way, if any. The second result says that what
-- lay beneath was taken back, so that the cell has another value by right.
local function judge(record, name, part, expected, value)
  local found, cell = stamps.of(record, name, part)
  local mark, instead_of = difference(expected, found)
  if not mark then return nil end
  if revision_of(mark) > revision_of(instead_of) then return mark end
  local taker = redoing or reverts_by_op[obstacles.op_index]
  if taker then cell = stamps.cell(record, name) end
  if not cell then return nil end -- the cell was vacant for long, and has been forgotten
  if not taker then return last_change(cell) or mark end
  if came_back_since(mark, taker) then return mark end
  return nil, not app.hosted or value and cell[DIGEST] == redis.sha1hex(value)
end

-- A component that was removed and made again under the same id is another one. Returns who did it.
local function stranger(record, born)
  if record[BORN] == (born or '') then return nil end
  return revision_of(record[BORN]) > revision_of(born) and record[BORN] or record[ARRIVED]
end

local function check_property(id, name, mark, is_unwound, expected, found)
  if mark or not (is_unwound or json.same(expected, found)) then
    note(id, name, mark, expected, found)
  end
end

function guard.set(op, number, found)
  local id, name, before = op[ID], op[DATA][3 * number - 2], op[BEFORE] or NONE
  local record, expected =
    stamps.record_of(id), op[SEEN] and op[SEEN][number] or op[DATA][3 * number - 1]
  local is_same_component = record[BORN] == before[1]
  if is_same_component and stamps.of(record, name) == before[number + 1] and expected == found then
    return -- the usual case
  end
  local mark, is_unwound = stranger(record, before[1]), nil
  if not mark then
    mark, is_unwound = judge(record, name, nil, before[number + 1] or '', found)
  end
  -- In a rehearsal, a hosted component that is not built yet does not have its defaults.
  if found == '' and request.facts and request.facts.imagined[id] then found = expected end
  -- Where an earlier op may change this value along with its own, only the tree can compare it.
  if request.defersValues and obstacles.op_index > 0 then found = expected end
  check_property(id, name, mark, is_unwound, expected, found)
end

-- `whole` has a hosted component's properties as they were: {name, value, '', ...}.
function guard.patch(op, cells, _, _, surprises, whole)
  local id, record, met = op[ID], stamps.record_of(op[ID]), obstacles.met
  local values, unwound = {}, {}
  for i = 1, whole and #whole or 0, 3 do
    values[whole[i]] = whole[i + 1]
  end
  for _, cell in ipairs(cells) do
    local expected, mark = op[BEFORE][2][cell.key], stranger(record, op[BEFORE][1])
    if cell.part and type(expected) == 'table' then cell.part.is_object = true end
    if not mark then
      mark, unwound[cell.key] = judge(record, cell.name, cell.part, expected, values[cell.name])
    end
    if mark then note(id, cell.name, mark) end
  end
  for _, surprise in ipairs(obstacles.met == met and surprises or NONE) do
    -- An edit of a list counts on its indexes. One of an object's member only needs the object.
    local name, part, is_direct = patches.cell_of(surprise.edit)
    local is_unwound = unwound[part and name .. '\n' .. part.key or name]
    if not (is_unwound and is_direct and surprise.has_place) then
      return note(id, name, nil, surprise.edit[OLD], surprise.found)
    end
  end
end

local function check_parent(id, parent, born)
  local mark = parent ~= '' and stranger(stamps.record_of(parent), born)
  if mark then note(id, '"parentId"', mark) end
end

function guard.insert(op)
  check_parent(op[ID], op[PARENT], op[AFTER] and op[AFTER][1])
end

-- Siblings that come and go shift an index, which is nobody's work on this component. A person has
-- moved it only if it has passed one of its neighbours, and no writer has moved that one since.
local function has_passed_a_neighbour(op, since)
  local parent, slot = structure.tree.place_of(op[ID])
  local index = structure.index_of(op[ID])
  if index == op[OLD_INDEX] then return nil end
  for side, neighbour in ipairs(op[SEEN] or NONE) do
    if
      neighbour ~= ''
      and structure.tree.parent_of(neighbour) == parent
      and select(2, structure.tree.place_of(neighbour)) == slot
      and (structure.index_of(neighbour) < index) ~= (side == 1)
    then
      local record = stamps.record_of(neighbour)
      local place = stamps.cell(record, PLACE)
      if math.max(revision_of(record[ARRIVED]), revision_of(place and place[LAST])) <= since then
        return index
      end
    end
  end
end

function guard.move(op)
  local id, before, record = op[ID], op[BEFORE] or NONE, stamps.record_of(op[ID])
  local parent = structure.tree.parent_of(id)
  local has_left = parent ~= op[OLD_PATH][#op[OLD_PATH] - 1]
  local mark, is_unwound = stranger(record, before[1]), nil
  if not mark then
    mark, is_unwound = judge(record, PLACE, nil, before[2] or '', parent)
  end
  if mark or has_left and not is_unwound then
    return note(id, has_left and '"parentId"' or '"index"', mark)
  end
  local index = not is_unwound
    and (app.hosted or not op[BEFORE])
    and has_passed_a_neighbour(op, revision_of(before[2]))
  if index then return note(id, '"index"', nil, tostring(op[OLD_INDEX]), tostring(index)) end
  check_parent(id, op[PARENT], op[AFTER] and op[AFTER][3])
end

-- Who has changed a list of children since the stamps in `left` were taken.
local function who_misplaced(parent, list, child, left)
  local function unless_known(mark, id, name)
    local cell = stamps.cell(left(id), name)
    return mark ~= (cell and cell[LAST])
        and revision_of(mark) > revision_of(left(id)[BORN])
        and mark
      or nil
  end
  if structure.tree.parent_of(child) then
    local mark = stamps.of(stamps.record_of(child), PLACE)
    if
      mark ~= stamps.of(left(child), PLACE)
      and revision_of(mark) > revision_of(left(parent)[BORN])
    then
      return mark
    end
  end
  local cell = stamps.cell(stamps.record_of(parent), list)
  if not cell then return nil end
  return unless_known(stamps.is_own(cell[LAST]) and cell[OTHER] or cell[LAST], parent, list)
end

local function note_among_siblings(id, mark)
  local parent, slot = structure.tree.place_of(id)
  note(parent, CHILDREN .. slot, mark)
end

-- One component of a subtree that is about to vanish. `left` are the stamps that the op left on it.
local function check_member(id, left, expected_lines, found_lines, root_id)
  local record = stamps.record_of(id)
  -- A hosted tree adds parts of its own to what it builds, and those have no stamps.
  local mark = not (app.hosted and record[BORN] == '') and stranger(record, left[BORN])
  if mark and id == root_id then return note(id, '"id"', mark) end
  if mark then return note_among_siblings(id, mark) end
  if expected_lines == found_lines and not next(record[CELLS]) then return end

  local names, expected, found = comparison.properties(id, expected_lines, found_lines)
  for name in pairs(record[CELLS]) do
    if stamps.is_property(name) and not (expected[name] or found[name]) then
      names[#names + 1] = name
    end
  end
  for _, name in ipairs(names) do
    local is_unwound
    mark, is_unwound = judge(record, name, nil, (stamps.of(left, name)), found[name] or '')
    check_property(id, name, mark, is_unwound, expected[name] or '', found[name] or '')
  end
  mark = id ~= root_id and judge(record, PLACE, nil, (stamps.of(left, PLACE)))
  if mark then note_among_siblings(id, mark) end
end

-- A component that others have put into the subtree takes all the work on it along.
local function check_newcomer(id)
  local record = stamps.record_of(id)
  for name in pairs(record[CELLS]) do
    local mark = stamps.is_property(name) and difference(record[BORN], (stamps.of(record, name)))
    if mark then note(id, name, mark) end
  end
end

-- `compares_values` is false where a hosted tree's values cannot be known yet.
function guard.remove(op, nodes, compares_values)
  local id, before = op[ID], op[BEFORE] or { false, '', NONE }
  local plain = { before[2], '', NONE }
  local function left(each)
    return before[3][each] or plain
  end

  local parent = structure.tree.parent_of(id)
  local record, has_left = stamps.record_of(id), parent ~= op[PARENT]
  local mark, is_unwound = nil, nil
  if not stranger(record, left(id)[BORN]) then
    mark, is_unwound = judge(record, PLACE, nil, (stamps.of(left(id), PLACE)), parent)
  end
  if mark or has_left and not is_unwound then
    note(id, has_left and '"parentId"' or '"index"', mark or stranger(record, left(id)[BORN]))
  end

  stamps.load(structure.ids_of(nodes))
  local known = {}
  comparison.subtrees(
    compares_values and (op[SEEN] or op[DATA]) or nodes,
    nodes,
    function(container, slot, child)
      note(container, CHILDREN .. slot, who_misplaced(container, CHILDREN .. slot, child, left))
    end,
    function(each, expected, found)
      known[each] = true
      check_member(each, left(each), expected, found, id)
    end
  )
  for i = 4, #nodes, 3 do
    if not known[nodes[i]] then check_newcomer(nodes[i]) end
  end
end

return function(tx_id, by_op)
  redoing, reverts_by_op = tx_id, by_op
  return guard
end
