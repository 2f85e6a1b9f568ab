-- Find points in an app's past, list its checkpoints, and renew the reader's session.
--
-- writer   empty for a reader without a session
-- verb
--   locate (points, hashes)   each point is {field, and revision, time or checkpoint}. Answers
--       `moments`, each {field, revision} and for a checkpoint its name, number and root's id.
--       With `hashes`, the tree's two are attached. Of a tree that may be large, only
--       the `version` is given, for reading it in slices
--   rows (name, number)   attaches a slice of what was saved for a checkpoint, and where to go on
--       from, which the next call encloses
--   list (before, limit)   newest first
local authors = require('checkpoints/authors')
local journal = require('journal/journal')
local lookup = require('journal/lookup')
local records = require('checkpoints/records')
local saving = require('checkpoints/saving')
local sessions = require('session/sessions')
local stored = require('tree/stored')

-- A caller's "now" may be a little ahead of Redis's.
local CLOCK_SKEW = 1000

local verbs = {}

-- The oldest revision that the journal leads back to, and the time from which it knows them all.
local function oldest_point(first)
  if first == 1 then return 0, app.createdAt end
  local header = lookup.read(first)
  return header[CHANGED] and first - 1 or math.min(header[REVISION], first - 1), header[AT]
end

local function revision_at(time, first)
  local count = count_while(journal.last - first + 1, function(offset)
    return lookup.read(first + offset - 1)[AT] <= time
  end)
  return count > 0 and lookup.read(first + count - 1)[REVISION] or 0
end

-- The moment, or nil and a refusal.
local function find_moment(point, app_now)
  local field, first = point.field, app_now.firstEntry
  if point.checkpoint then
    local record = records.find(point.checkpoint)
    if not record then return nil, records.not_found(point.checkpoint) end
    return { field, record[2], point.checkpoint, record[1], record[5] }
  elseif point.revision and point.revision > journal.revision then
    return nil, { reason = 'future-point', field = field, revision = journal.revision }
  elseif point.time and point.time > math.max(now, journal.at) + CLOCK_SKEW then
    return nil, { reason = 'future-time', field = field, revision = journal.revision, now = now }
  end
  local is_trimmed = point.time and first > 1 and point.time < app_now.oldestAt
    or point.revision and point.revision < app_now.oldest
  if is_trimmed then
    return nil,
      {
        reason = 'history-trimmed',
        field = field,
        oldestRevision = app_now.oldest,
        oldestTime = app_now.oldestAt,
      }
  end
  return { field, point.revision or math.min(revision_at(point.time, first), journal.revision) }
end

function verbs.locate()
  local first = lookup.first()
  local answer = {
    epoch = app.epoch,
    hosted = app.hosted or false,
    root = app.root,
    shape = app.shape,
    revision = journal.revision,
    firstEntry = first,
    copyVersion = app.copyVersion or '',
    moments = {},
  }
  answer.oldest, answer.oldestAt = oldest_point(first)
  answer.segmentEnds = {}
  for i, segment in ipairs(journal.closed_segments()) do
    answer.segmentEnds[i] = segment[1] - 1
  end
  answer.segmentEnds[#answer.segmentEnds + 1] = journal.segment - 1
  for i, point in ipairs(request.points) do
    local moment, refusal = find_moment(point, answer)
    if not moment then return refusal end
    answer.moments[i] = moment
  end
  if not request.hashes then return answer end
  local has_long_values = call('HLEN', PREFIX .. 'props') > call('HLEN', PREFIX .. 'links')
  if stored.is_large() or has_long_values then
    answer.version = journal.version()
    return answer
  end
  return answer,
    { call('HGETALL', records.hash_key('props')), call('HGETALL', records.hash_key('links')) }
end

function verbs.rows()
  local record = records.find(request.name)
  if not record or record[1] ~= request.number then return records.not_found(request.name) end
  local rows, from = saving.read_rows(request.number, enclosure)
  return { isDone = not from }, { rows, authors.sums_for(rows), from }
end

function verbs.list()
  local names = call(
    'ZREVRANGEBYSCORE',
    PREFIX .. 'checkpoint-order',
    request.before and '(' .. request.before or '+inf',
    '-inf',
    'LIMIT',
    '0',
    request.limit + 1
  )
  local checkpoints, number = {}, nil
  for i = 1, math.min(#names, request.limit) do
    local record = records.find(names[i])
    checkpoints[i], number = { names[i], record[2], record[3], record[4] }, record[1]
  end
  return {
    checkpoints = checkpoints,
    cursor = #names > request.limit and string.format('%d', number) or nil,
  }
end

return function()
  if not app then return { reason = 'unknown-app' } end
  if request.writer and request.writer ~= '' then
    local session, instead = sessions.look_at(request.writer)
    if not session then return instead end
    sessions.touch(session)
  end
  return verbs[request.verb]()
end
