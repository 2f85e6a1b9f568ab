-- Who wrote what is in a tree of either kind.
--
-- A mark names one write: "revision txId writer". The empty mark stands for an app's first tree,
-- and for whatever was written before there were stamps.
--
-- A cell is a property, a part of one, or a component's PLACE or the CHILDREN in one slot. It has:
--   MARK    the write that is in effect. Taking a write back puts the earlier mark back
--   LAST    the call that changed it last, which may have been an undo
--   OTHER   the last call before that by another writer
--   VACANT  whether its value is absent. Only the newest of those cells are kept. The newest that
--           was not is the component's FORGOTTEN, and stands for them all
--   PARTS   of a property: the cells of what patches changed in it, by keys joined with '\n'
--   DIGEST  in a hosted tree, of what was written last; it tells a person's edit from ours
-- Where there is no cell, the mark is that of what encloses it, up to the one that the component
-- was BORN with. ARRIVED is the call that last put the component into the tree.
--
-- Most cells say no more than that one write is in effect and came last. Such a cell is kept as
-- that mark alone, which is several times quicker to decode. `stamps.cell` spells it out.
--
-- Ops carry a cell's stamp: its mark, or {mark, parts} where parts of it have marks of their own.
-- A removed component's stamps leave with it, in the op.
--
-- stamps  hash: id → {BORN, ARRIVED, CELLS, VACATED, FORGOTTEN}, packed
local Hash = require('hash')

local MOST_VACANT_CELLS = 128

-- Properties' names are quoted, so these two are no property's. A slot's name follows CHILDREN.
local stamps = { PLACE = 'place', CHILDREN = 'children' }
local hash = Hash.of_app('stamps')
local records, changed, own_mark, own_ending
local indexes -- for a table of parts: the keys that have been beneath each key
on_call(function()
  -- Earlier steps of a hosted call have made stamps that are not stored yet.
  records = request.carried and request.carried.stamps or {}
  changed, own_mark, indexes = {}, nil, NONE
end)

-- Returns the mark of this call.
function stamps.begin(revision, tx_id)
  own_ending = ' ' .. request.writer
  own_mark = string.format('%d %s%s', revision, tx_id, own_ending)
  return own_mark
end

function stamps.revision_of(mark)
  return mark and tonumber(match(mark, '^%d+')) or 0
end

-- The revision, the transaction's id and the writer; nil for the empty mark.
function stamps.parse(mark)
  local revision, tx_id, writer = match(mark or '', '^(%d+) (%S+) (%S+)$')
  return tonumber(revision), tx_id, writer
end

function stamps.is_own(mark)
  return sub(mark, -#own_ending) == own_ending
end

function stamps.is_property(name)
  return sub(name, 1, 1) == '"'
end

function stamps.load(ids)
  hash:load(ids)
end

function stamps.record_of(id)
  local record = records[id]
  if not record then
    local packed = record == nil and hash:get(id)
    record = packed and decode(packed) or { '', '', {}, 0 }
    records[id] = record
  end
  return record
end
local record_of = stamps.record_of

local function spelt_out(cell)
  return type(cell) == 'string' and { cell, cell, false, false, false } or cell
end

-- The cell of a property, of PLACE or of CHILDREN, if there is one.
function stamps.cell(record, name)
  return spelt_out(record[CELLS][name])
end

-- The mark of a part, which is that of the nearest cell at or above it.
function stamps.mark_within(mark, parts, part)
  while parts and part do
    if parts[part] then return parts[part][MARK] end
    part = match(part, '^(.*)\n')
  end
  return mark
end

local function index_part(index, key)
  local above = match(key, '^(.*)\n')
  while above do
    index[above] = index[above] or {}
    index[above][key] = true
    above = match(above, '^(.*)\n')
  end
end

-- The cells beneath a part, or nil. The keys are indexed once, since a patch may ask for each.
function stamps.parts_under(parts, part)
  if indexes == NONE then indexes = {} end
  if not indexes[parts] then
    indexes[parts] = {}
    for key in pairs(parts) do
      index_part(indexes[parts], key)
    end
  end
  local inner, beneath = nil, indexes[parts][part] or NONE
  for key in pairs(beneath) do
    if parts[key] then
      inner = inner or {}
      inner[key] = parts[key]
    else
      beneath[key] = nil
    end
  end
  return inner
end

-- The stamp of a cell in `record`, and the cell if it exists. `part` is {key, is_object} or nil:
-- only a part that holds an object can have parts under it.
function stamps.of(record, name, part)
  local cell = stamps.cell(record, name)
  if not cell then return record[BORN] end
  local mark, parts = cell[MARK], cell[PARTS]
  if not part then return parts and { mark, parts } or mark, cell end
  if not parts then return mark end
  mark = stamps.mark_within(mark, parts, part.key)
  local inner = part.is_object and stamps.parts_under(parts, part.key)
  return inner and { mark, inner } or mark, parts[part.key]
end

-- A stamp's mark, and its parts if it has any.
function stamps.open(stamp)
  if type(stamp) == 'string' then return stamp end
  return stamp[1], stamp[2]
end

-- An op keeps the tables that it is given, so the tree gets its own.
local function copy(value)
  return (decode(pack(value)))
end

local function cell_in(cells, key, mark)
  local cell = cells[key]
  if type(cell) ~= 'table' then
    cell = { cell or mark, cell or false, false, false, false }
    cells[key] = cell
  end
  return cell
end

local function note_change(cell)
  local last = cell[LAST]
  if last and last ~= own_mark and not stamps.is_own(last) then cell[OTHER] = last end
  cell[LAST] = own_mark
end

-- Put the cells that a stamp has for what is beneath `part` in place of those that were there.
local function replace_parts(parts, part, old, new)
  for key in pairs(old or NONE) do
    parts[key] = nil
  end
  local index = indexes[parts]
  for key, each in pairs(new and copy(new) or NONE) do
    parts[key] = each
    if index then index_part(index, key) end
  end
  if index then index_part(index, part.key) end
end

-- Give a cell a stamp, as it is given `value`. Returns the stamp that it had.
function stamps.swap(id, name, part, stamp, value)
  local record = records[id] or record_of(id)
  local cell, mark, inner = cell_in(record[CELLS], name, record[BORN]), stamps.open(stamp)
  local old
  if part then
    old, cell[PARTS] = stamps.of(record, name, part), cell[PARTS] or {}
    replace_parts(cell[PARTS], part, select(2, stamps.open(old)), inner)
    cell = cell_in(cell[PARTS], part.key, mark)
  else
    old = cell[PARTS] and { cell[MARK], cell[PARTS] } or cell[MARK]
    cell[PARTS] = inner and copy(inner) or false
  end
  cell[MARK], cell[VACANT], changed[id] = mark, value == '', true
  if value == '' then record[VACATED] = record[VACATED] + 1 end
  if app.hosted then cell[DIGEST] = value and redis.sha1hex(value) or cell[DIGEST] or false end
  note_change(cell)
  local says_more = mark ~= own_mark or cell[OTHER] or cell[VACANT] or cell[PARTS] or cell[DIGEST]
  if not (part or says_more) then record[CELLS][name] = mark end
  return old
end

-- A patch has changed a part of a hosted property. A person's edit of the rest stays theirs.
function stamps.follow_patch(id, name, old, new)
  local cells = record_of(id)[CELLS]
  local cell = cells[name] and cell_in(cells, name)
  if cell and (not cell[DIGEST] or cell[DIGEST] == redis.sha1hex(old)) then
    cell[DIGEST] = redis.sha1hex(new)
  end
end

-- A child has come, gone or moved.
function stamps.note_children(id, slot)
  if id == '' then return end
  local record = record_of(id)
  note_change(cell_in(record[CELLS], stamps.CHILDREN .. slot, record[BORN]))
  changed[id] = true
end

-- Take a subtree's stamps out. Returns the mark that its root was born with, and by id the records
-- of the components that have more to say than that.
function stamps.take(ids)
  hash:load(ids)
  local common, others = record_of(ids[1])[BORN], {}
  local plain -- the packed record that most of a new subtree shares, which need not be decoded
  for i = 1, #ids do
    local id = ids[i]
    if records[id] ~= nil or hash.values[id] ~= plain then
      local was_stored, record = records[id] == nil, record_of(id)
      if record[BORN] ~= common or next(record[CELLS]) then
        others[id] = record
      elseif was_stored then
        plain = hash.values[id]
      end
    end
    records[id], changed[id] = false, true
  end
  return common, others
end

-- Give a subtree its stamps, as `take` returned them.
function stamps.give(ids, common, others)
  local plain = pack({ common, own_mark, {}, 0 })
  for i = 1, #ids do
    local id = ids[i]
    if others[id] then
      records[id], changed[id] = copy(others[id]), true
      records[id][ARRIVED] = own_mark
    else
      records[id], changed[id] = nil, nil
      hash:put(id, plain)
    end
  end
end

-- Otherwise a component would keep a cell for every name that it has ever had.
local function forget_oldest_vacant(record)
  local vacant = {}
  local function collect(cells)
    for key, cell in pairs(cells) do
      cell = spelt_out(cell)
      if cell[VACANT] then vacant[#vacant + 1] = { stamps.revision_of(cell[LAST]), cells, key } end
      if cell[PARTS] then collect(cell[PARTS]) end
    end
  end
  collect(record[CELLS])
  table.sort(vacant, function(a, b)
    return a[1] > b[1]
  end)
  for i = #vacant, MOST_VACANT_CELLS + 1, -1 do
    local _, cells, key = unpack(vacant[i])
    record[FORGOTTEN], cells[key] = { '', cells[key][LAST], cells[key][OTHER] }, nil
  end
  record[VACATED] = 0
end

-- What a step of a hosted call has changed, for its host to carry to the next step.
function stamps.changes()
  local changes = {}
  for id in pairs(hash.earlier or NONE) do
    changes[id] = not changed[id] and record_of(id)
  end
  for id in pairs(changed) do
    changes[id] = records[id]
  end
  return changes
end

function stamps.flush()
  for id in pairs(request.carried and records or changed) do
    local record = records[id]
    if record and record[VACATED] > MOST_VACANT_CELLS then forget_oldest_vacant(record) end
    hash:put(id, record and pack(record))
  end
  hash:flush()
end

return stamps
