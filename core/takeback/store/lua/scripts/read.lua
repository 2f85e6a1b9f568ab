-- Read the tree in Redis, and renew the reader's session. Every answer has the app's `revision`, and
-- its `shape` if it has one. `isLarge` tells the caller to read with `slices.lua` instead.
--
-- writer   optional
-- verb     tree (rootId, depth, lean) | properties (componentId, keys) | find (selector, keys)
--          snapshot: every tree of the app, and the journal entry that it is current with
--          authors (componentId, keys): the write in effect in each property; also of a hosted tree
-- known    for `tree`: the version that the reader has. `isKnown` answers that it is the present one
-- fence    from a hosted tree's host, which does the reading itself: only the entry is answered
local entries = require('tree/entries')
local journal = require('journal/journal')
local json = require('tree/json')
local ops = require('ops')
local properties = require('tree/properties')
local sessions = require('session/sessions')
local stamps = require('tree/stamps')
local stored = require('tree/stored')
local structure = require('tree/structure')

local verbs = {}

local function read_in_slices()
  return { isLarge = true, version = journal.version(), root = app.root, types = ops.type_names() }
end

-- A few components can be too much as well, if they are large. Past this many bytes the verb reads
-- no more properties, and its answer is dropped.
local MOST_BYTES = 8 * 2 ^ 20
local bytes
on_call(function()
  bytes = 0
end)

local function counted_lines(id)
  if bytes > MOST_BYTES then return '' end
  local lines = properties.lines(id)
  bytes = bytes + #lines
  return lines
end

local function unless_too_much(answer)
  return bytes <= MOST_BYTES and answer or read_in_slices()
end

local function cursor()
  return string.format('%s-%d', app.epoch, journal.last)
end

function verbs.tree()
  local id = request.rootId or app.root
  if not stored.parent_of(id) then return { reason = 'unresolvable-target', componentId = id } end
  local version = journal.version()
  if request.known and pack(request.known) == pack(version) then return { isKnown = true } end
  if id == app.root and not request.depth and stored.is_large() then return read_in_slices() end
  local lines_of = request.lean and properties.types or counted_lines
  local nodes = structure.subtree(id, lines_of, request.depth, stored.MOST_READ_AT_ONCE)
  return unless_too_much(nodes and { nodes = nodes, version = version })
end

-- {id, parent, property lines}: those that `request.keys` names, or all.
local function describe(id)
  if not request.keys then return { id, stored.parent_of(id), counted_lines(id) } end
  local lines = {}
  for _, name in ipairs(request.keys) do
    local value = properties.get(id, name)
    if value ~= '' then lines[#lines + 1] = '\n' .. name .. ':' .. value end
  end
  return { id, stored.parent_of(id), concat(lines) }
end

function verbs.properties()
  local id = request.componentId
  if not stored.parent_of(id) then return { reason = 'unresolvable-target', componentId = id } end
  return { found = describe(id) }
end

function verbs.authors()
  local record, authors = stamps.record_of(request.componentId), {}
  for _, name in ipairs(request.keys) do
    local newest, parts = stamps.open((stamps.of(record, name)))
    for _, cell in pairs(parts or NONE) do
      if stamps.revision_of(cell[MARK]) > stamps.revision_of(newest) then newest = cell[MARK] end
    end
    if newest ~= '' then authors[#authors + 1] = { name, stamps.parse(newest) } end
  end
  return { authors = authors }
end

local function every_tree(lines_of)
  local trees = stored.children('')
  stored.load(trees)
  for i, id in ipairs(trees) do
    trees[i] = structure.subtree(id, lines_of)
  end
  return trees
end

function verbs.find()
  local found, selector = {}, request.selector
  local function consider(id)
    if entries.is_entry(id) then return end
    for i = 1, #selector, 2 do
      json.work = 0 -- a search has no way to say that it is unsure
      if not json.same(properties.get(id, selector[i]), selector[i + 1]) then return end
    end
    if request.parentId and request.parentId ~= stored.parent_of(id) then return end
    found[#found + 1] = describe(id)
  end
  if request.componentId then
    if stored.parent_of(request.componentId) then consider(request.componentId) end
  elseif stored.is_large() then
    return read_in_slices()
  else
    for _, nodes in
      ipairs(every_tree(function()
        return ''
      end))
    do
      for i = 1, #nodes, 3 do
        consider(nodes[i])
      end
    end
  end
  return request.componentId and { found = found } or unless_too_much({ found = found })
end

function verbs.snapshot()
  if stored.is_large() then return read_in_slices() end
  return unless_too_much({ root = app.root, trees = every_tree(counted_lines), cursor = cursor() })
end

return function()
  if not app then return { reason = 'unknown-app' } end
  if request.writer then
    local session, instead = sessions.look_at(request.writer)
    if not session then return instead end
    sessions.touch(session)
  end
  local answer
  if request.fence then
    if call('GET', PREFIX .. 'host') ~= request.fence then return { redirect = 'fenced' } end
    answer = { cursor = cursor() }
  elseif app.hosted and request.verb ~= 'authors' then
    return { redirect = 'host' }
  else
    answer = verbs[request.verb]()
  end
  if not answer.reason then
    answer.revision, answer.shape = journal.revision, app.shape
  end
  return answer
end
