-- Archives. They outlive their app, and share one slot so that they and their indexes change together.
--
-- archive:<id>  hash: format, summary (JSON), ops (JSON), their digest, replays, its member of the
--               index, its app and a page's appName, whether it is shared, and a stamp of when it was
--               stored, so that a late delete spares an import
-- index         lexical set of archivedAt (15 digits) and id
-- shared        the same, of the archives that every scope may see
-- index:<owner> the same, of that owner's archives that are not shared
-- owners        those with such an index: an app's id, and for a page also SEP and its appName
-- counted:<id>  the latest replays, so that a resent one is counted once
--
-- verb   store (archives: {id, format, archivedAt, summary, ops, digest, replays}): all of them, or none if one
--          differs from what is stored under its id, or if `dry`
--        get (id, known: a digest whose ops the caller has) |
--        stamp (id) | summaries (ids) | share (id, shared) | delete (id, stamp) | count (id, txId)

local ARCHIVE_INDEX
on_app(function()
  ARCHIVE_INDEX = PREFIX .. 'index'
end)

local verbs = {}

local function index_member(id, archived_at)
  return string.format('%015d', archived_at) .. id
end

local function read_archive(id, brief, known)
  local key = PREFIX .. 'archive:' .. id
  local row = call('HMGET', key, 'format', 'summary', 'replays', 'digest', 'shared')
  if not row[1] then return { reason = 'archive-not-found' } end
  if tonumber(row[1]) > FORMAT then return { reason = 'unsupported-format', format = row[1] } end
  return {
    summary = row[2],
    replays = tonumber(row[3]),
    digest = row[4],
    shared = row[5] == '1',
    ops = not brief and row[4] ~= known and call('HGET', key, 'ops') or nil,
  }
end

-- Put an archive into the index in which scopes find it, or take it out.
local function list_for_scopes(key, is_listed)
  local member, id, name, shared = unpack(call('HMGET', key, 'member', 'app', 'appName', 'shared'))
  local owner = id and name and id .. SEP .. name or id
  local index = shared == '1' and PREFIX .. 'shared' or owner and PREFIX .. 'index:' .. owner
  if not index then return end
  if is_listed then
    call('ZADD', index, '0', member)
  else
    call('ZREM', index, member)
  end
  if shared == '1' then return end
  if is_listed then
    call('ZADD', PREFIX .. 'owners', '0', owner)
  elseif call('EXISTS', index) == 0 then
    call('ZREM', PREFIX .. 'owners', owner)
  end
end

function verbs.store()
  local new = {}
  for _, archive in ipairs(request.archives) do
    local existing = read_archive(archive.id, true)
    if existing.reason == 'archive-not-found' then
      new[#new + 1] = archive
    elseif existing.digest ~= archive.digest then
      return { reason = 'archive-exists', archiveId = archive.id }
    end
  end
  for _, archive in ipairs(request.dry and {} or new) do
    local member = index_member(archive.id, archive.archivedAt)
    local key = PREFIX .. 'archive:' .. archive.id
    call(
      'HSET',
      key,
      'format',
      archive.format,
      'summary',
      archive.summary,
      'ops',
      archive.ops,
      'digest',
      archive.digest,
      'replays',
      archive.replays,
      'member',
      member,
      'stamp',
      concat(call('TIME'), '.')
    )
    if archive.app then call('HSET', key, 'app', archive.app) end
    if archive.appName then call('HSET', key, 'appName', archive.appName) end
    call('ZADD', ARCHIVE_INDEX, '0', member)
    list_for_scopes(key, true)
  end
  return { stored = #new }
end

function verbs.get()
  return read_archive(request.id, false, request.known)
end

function verbs.stamp()
  local row = call('HMGET', PREFIX .. 'archive:' .. request.id, 'stamp', 'app', 'appName', 'shared')
  return { stamp = row[1], app = row[2], appName = row[3], shared = row[4] == '1' }
end

function verbs.summaries()
  local archives = {}
  for _, id in ipairs(request.ids) do
    local archive = read_archive(id, true)
    if archive.reason == 'unsupported-format' then return archive end
    if not archive.reason then archives[#archives + 1] = archive end
  end
  return { archives = archives }
end

function verbs.share()
  local key, archive = PREFIX .. 'archive:' .. request.id, read_archive(request.id, true)
  if archive.reason then return archive end
  list_for_scopes(key, false)
  call('HSET', key, 'shared', request.shared and '1' or '0')
  list_for_scopes(key, true)
  return { shared = request.shared }
end

function verbs.delete()
  local key = PREFIX .. 'archive:' .. request.id
  if call('HGET', key, 'stamp') ~= request.stamp then return { deleted = false } end
  list_for_scopes(key, false)
  call('ZREM', ARCHIVE_INDEX, call('HGET', key, 'member'))
  return { deleted = call('UNLINK', key, PREFIX .. 'counted:' .. request.id) > 0 }
end

function verbs.count()
  local key, counted = PREFIX .. 'archive:' .. request.id, PREFIX .. 'counted:' .. request.id
  proceed_when_full()
  if call('EXISTS', key) == 0 or call('ZADD', counted, 'NX', now, request.txId) == 0 then
    return { counted = false }
  end
  call('ZREMRANGEBYRANK', counted, '0', '-1001')
  return { counted = call('HINCRBY', key, 'replays', '1') }
end

return function()
  return verbs[request.verb]()
end
