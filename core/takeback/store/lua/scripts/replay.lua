-- Apply an archive's ops as one new transaction. See `change/change.lua`.
--
-- ops         with what the archive found: the values before a set, the subtree of a remove, TYPES
-- idMap       archived id → the id that stands for it here
-- references  {id, its JSON text here}, for each number that stands between two '\2' in a value
-- idName      the property that only keeps a place for the id
-- separator   between the parts of a new id
-- name, source, meta, planned
-- resolved    a host has had the ops rehearsed, and sends them as they came back
local admission = require('change/admission')
local change = require('change/change')
local comparison = require('change/comparison')
local entries = require('tree/entries')
local journal = require('journal/journal')
local json = require('tree/json')
local obstacles = require('change/obstacles')
local patches = require('tree/patches')
local properties = require('tree/properties')
local slots = require('tree/slots')
local stamps = require('tree/stamps')
local structure = require('tree/structure')

local job, guard = {}, {}

-- A replay keeps each archived id that nobody has or holds, and makes new ones for the rest. Later
-- ops follow. Returns the new ids by archived id, or nil and a redirect.
local function resolve_ids(list, renamed)
  local minted, count, in_use = {}, 0, {}

  local function resolve_subtree(op)
    local nodes = op[DATA]
    local archived, ids = structure.ids_of(nodes), {}
    for i, id in ipairs(archived) do
      ids[i] = renamed[id] or id
    end
    structure.tree.load(ids)
    admission.load(ids)
    for i, id in ipairs(ids) do
      if entries.is_entry(id) then
        id = entries.following_parent(id, renamed)
      elseif op[KIND] == 'insert' then
        if in_use[id] == nil then
          in_use[id] = structure.tree.parent_of(id) or admission.check_ids({ id })
        end
        if type(in_use[id]) == 'table' and in_use[id].redirect then return in_use[id] end
        if in_use[id] then
          count = count + 1
          id = concat({ 'tb', request.nonce, 'r' .. count }, request.separator)
          renamed[archived[i]], minted[archived[i]] = id, id
        end
      end
      nodes[3 * i - 2], in_use[id] = id, op[KIND] == 'insert'
    end
    if op[KIND] == 'insert' then op[ID] = nodes[1] end
  end

  for _, op in ipairs(list) do
    op[ID] = entries.is_entry(op[ID]) and entries.following_parent(op[ID], renamed)
      or renamed[op[ID]]
      or op[ID]
    if op[PARENT] then op[PARENT] = renamed[op[PARENT]] or op[PARENT] end
    local has_subtree = (op[KIND] == 'insert' or op[KIND] == 'remove') and op[DATA]
    local redirect = has_subtree and resolve_subtree(op)
    if redirect then return nil, redirect end
  end
  return minted
end

local function fill_in_references(list, minted)
  local texts = {}
  for number, reference in ipairs(request.references) do
    local id = minted[reference[1]]
    texts[tostring(number)] = id and '"' .. id .. '"' or reference[2]
  end
  local function fill_in(values, first, step)
    for i = first, #values, step do
      if type(values[i]) == 'string' and find(values[i], '\2', 1, true) then
        values[i] = values[i]:gsub('\2(%d+)\2', texts)
      end
    end
  end
  for _, op in ipairs(list) do
    if op[KIND] == 'set' then
      fill_in(op[DATA], 1, 1)
    elseif op[KIND] == 'patch' then
      for _, edit in ipairs(op[DATA]) do
        fill_in(edit, OLD, 1)
      end
    elseif op[KIND] ~= 'move' and op[DATA] then
      fill_in(op[DATA], 3, 3)
    end
  end
end

local function note(id, property, mark, expected, found)
  obstacles.note('later-work', id, property, mark, expected, found)
end

-- One tree may know a type by more names than another, so only the names that both have count.
function guard.target(op, types)
  if not op[TYPES] or op[TYPES] == '' or op[TYPES] == types then return end
  local archived, found = properties.split(op[TYPES]), properties.split(types).members
  local names = json.names(archived)
  local differing = names[1]
  for _, name in ipairs(names) do
    if found[name] and found[name] ~= archived.members[name] then
      differing = name
      break
    end
    if found[name] then differing = nil end
  end
  if not differing then return end
  local mark = stamps.open((stamps.of(stamps.record_of(op[ID]), differing)))
  note(op[ID], differing, mark, archived.members[differing], found[differing])
end

-- Another writer's mark in a cell, or in a part of it.
local function anothers_mark(id, name, part)
  local mark, parts = stamps.open((stamps.of(stamps.record_of(id), name, part)))
  for _, cell in pairs(parts or NONE) do
    if cell[MARK] ~= '' and not stamps.is_own(cell[MARK]) then return cell[MARK] end
  end
  return mark ~= '' and not stamps.is_own(mark) and mark or nil
end

local function check_value(id, name, part, before, after, found)
  local mark = found ~= '' and found ~= before and anothers_mark(id, name, part)
  if not mark or json.same(before, found) or json.same(after, found) then return end
  note(id, name, mark, before, found)
end

function guard.set(op, number, found)
  local name, before, after = unpack(op[DATA], 3 * number - 2, 3 * number)
  check_value(op[ID], name, nil, before, after, found)
end

function guard.patch(op, _, made, asked)
  for i, edit in ipairs(made) do
    local name, part = patches.cell_of(edit)
    check_value(op[ID], name, part, asked[i][OLD], asked[i][NEW], edit[OLD])
  end
end

-- A copy of a widget has other ids than the one that was archived, and is the same widget even so.
local function with_ids_of(expected, found)
  local is_there = {}
  for i = 1, #found, 3 do
    is_there[found[i]] = true
  end
  for i = 4, #expected == #found and #found or 0, 3 do
    if not is_there[expected[i]] then expected[i] = found[i] end
  end
  return expected
end

-- Which empty slots a component keeps depends on how it was written, and is nobody's work.
local function without_empty_slots(text)
  text = text:gsub('"[^"]*":[%[{][%]}],?', ''):gsub(',}', '}')
  return (text == '[]' or text == '{}') and '' or text
end

function guard.remove(op, nodes)
  if not op[DATA] then return end -- a file written by hand may not say what was removed
  stamps.load(structure.ids_of(nodes))
  comparison.subtrees(with_ids_of(op[DATA], nodes), nodes, function(parent, slot)
    local cell = stamps.cell(stamps.record_of(parent), stamps.CHILDREN .. slot)
    note(parent, stamps.CHILDREN .. slot, cell and cell[LAST])
  end, function(id, expected_lines, found_lines)
    if expected_lines == found_lines or entries.is_entry(id) and app.isFlat then return end
    -- What this replay has made itself is nobody's work, though a page may have read it back with more.
    if stamps.revision_of(stamps.record_of(id)[BORN]) == journal.next() then return end
    local names, expected, found = comparison.properties(id, expected_lines, found_lines)
    for _, name in ipairs(names) do
      local before, present = expected[name] or '', found[name] or ''
      local is_alike = name == request.idName
        or slots.lies_in(name) and without_empty_slots(before) == without_empty_slots(present)
      if not (is_alike or json.same(before, present)) then
        note(id, name, (stamps.open((stamps.of(stamps.record_of(id), name)))), before, present)
      end
    end
  end)
end

function job.plan(session)
  local plan = {
    ops = request.ops,
    tx_id = change.new_tx_id(),
    id_map = request.idMap,
    is_capped = true,
    counts_ops = not request.planned,
    most_components = change.room_for_components(session),
  }
  if request.resolved then return plan end
  local minted, redirect = resolve_ids(plan.ops, plan.id_map)
  if not minted then return nil, redirect end
  if #request.references > 0 then fill_in_references(plan.ops, minted) end
  plan.guard = guard
  return plan
end

function job.record(session, plan, outcome)
  change.commit('replay', session, plan, outcome)
end

return change.main(job)
