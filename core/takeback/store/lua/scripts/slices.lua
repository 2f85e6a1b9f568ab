-- Read a large tree a slice at a time, so that Redis serves others in between.
-- `store/large_trees.py` puts the slices together, and explains why the result is one revision.
--
-- verb   scan (after, most): the components that follow the row `after`, or the first ones
--        changes (since, most): those that were touched after the version `since`. It stops at the
--          entry where it has `most`. `isLost` says that the journal cannot tell
--        part (ids, subtrees, parents, lists, most): what `store/parts.py` explains, all at once.
--          There are no rows if that is more than `most` components
--
-- Each answers `rows`: id, parent, slot, position and lines for each. One that is gone has no parent.
local Siblings = require('tree/siblings')
local journal = require('journal/journal')
local ops = require('ops')
local properties = require('tree/properties')
local stored = require('tree/stored')

local BYTES_PER_COMPONENT = 2000 -- this much text takes about as long to read as a small component

local rows, ids
on_call(function()
  rows, ids = {}, {}
end)

local function add_row(id, parent, slot, position)
  local count = #rows
  rows[count + 1], rows[count + 2], rows[count + 3], rows[count + 4], rows[count + 5] =
    id, parent, slot, position, ''
  ids[count / 5 + 1] = id
end

-- Rows past `most_bytes` are dropped. With `wanted`, the rows of other ids get no lines.
local function with_lines(most_bytes, wanted)
  local loaded = wanted and {} or ids
  for _, id in ipairs(wanted and ids or NONE) do
    if wanted[id] then loaded[#loaded + 1] = id end
  end
  properties.hash:load(loaded)
  for i = 1, #ids do
    if not wanted or wanted[ids[i]] then rows[5 * i] = properties.lines(ids[i]) end
    most_bytes = most_bytes - #rows[5 * i]
    if most_bytes < 0 then
      for cell = #rows, 5 * i + 1, -1 do
        rows[cell] = nil
      end
      break
    end
  end
  return rows
end

local verbs = {}

function verbs.scan()
  Siblings.visit_after(
    request.after and Siblings.member(unpack(request.after)),
    request.most,
    add_row
  )
  with_lines(request.most * BYTES_PER_COMPONENT)
  return {
    rows = rows,
    isLast = #ids < request.most and #rows == 5 * #ids,
    version = journal.version(),
    revision = journal.revision,
  }
end

-- An entry's time, whether it changed the tree, and its body. Nil if it has been trimmed.
local function read_entry(number)
  local id = string.format('%s-%d', app.epoch, number)
  local entry = call('XRANGE', journal.key, id, id)[1]
  if not entry then return nil end
  local _, _, at, _, _, changed = unpack(decode(entry[2][2]), 1, 6)
  return at, changed, entry[2][4]
end

-- The time tells an entry from one that took its number after a restore from a backup. Format 1 is
-- written by nodes that may renumber positions, which its journal does not record.
local function can_follow(epoch, format, number, at)
  if epoch ~= app.epoch or format ~= stored_format then return false end
  if number == journal.last then return at == journal.at end
  return format == FORMAT and (number == 0 or read_entry(number) == at)
end

function verbs.changes()
  local epoch, format, number, at = unpack(request.since)
  if not can_follow(epoch, format, number, at) then return { isLost = true } end
  local noted, work = {}, 0
  while number < journal.last and work < request.most do
    local changed, body
    number = number + 1
    at, changed, body = read_entry(number)
    if not at then return { isLost = true } end
    local touched = changed and ops.components_of(ops.decode(body)) or NONE
    stored.load(touched)
    for _, id in ipairs(touched) do
      if not noted[id] then
        noted[id] = true
        if stored.parent_of(id) then
          add_row(id, stored.place_of(id))
        else
          add_row(id, false, '', '')
        end
      end
    end
    work = work + 1 + #touched + #body / BYTES_PER_COMPONENT
  end
  return {
    rows = with_lines(math.huge),
    version = { epoch, format, number, at },
    behind = journal.last - number,
    components = call('HLEN', PREFIX .. 'links'),
    revision = journal.revision,
  }
end

function verbs.part()
  local held, listed, opened, room = {}, {}, {}, request.most
  local function hold(id)
    while room >= 0 and not held[id] and id ~= '' and stored.parent_of(id) do
      local parent, slot, position = stored.place_of(id)
      add_row(id, parent, slot, position)
      held[id], id, room = true, parent, room - 1
    end
  end
  local function hold_all(wanted)
    stored.load(wanted)
    for i = 1, #wanted do
      hold(wanted[i])
    end
  end
  local function hold_children(id)
    if not listed[id] and room >= 0 and (id == '' or stored.parent_of(id)) then
      listed[id] = stored.children(id, request.most)
      if #listed[id] < request.most then
        hold_all(listed[id])
      else
        room = -1
      end
    end
    return room >= 0 and listed[id] or NONE
  end
  local function hold_subtree(id)
    if opened[id] then return end
    opened[id] = true
    hold(id)
    for _, child in ipairs(hold_children(id)) do
      hold_subtree(child)
    end
  end

  hold_all(request.ids)
  for _, id in ipairs(request.subtrees) do
    hold_subtree(id)
  end
  for _, pair in ipairs(request.parents) do
    local id, former = pair[1], pair[2]
    local parent = stored.parent_of(id)
    hold(id)
    hold(former)
    if parent and parent ~= former then hold_subtree(id) end
    if request.lists then
      hold_children(former)
      hold_children(parent or former)
    end
  end
  local wanted = opened
  for _, id in ipairs(request.ids) do
    wanted[id] = true
  end
  if room < 0 or #with_lines(request.most * BYTES_PER_COMPONENT, wanted) < 5 * #ids then
    return { isTooLarge = true }
  end
  return { rows = rows, version = journal.version(), revision = journal.revision }
end

return function()
  if not app or app.hosted then return { isLost = true } end
  return verbs[request.verb]()
end
