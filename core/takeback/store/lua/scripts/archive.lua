-- Archives. They belong to no app, and share one slot so that they and their index change together.
--
-- archive:<id>  hash: format, summary (JSON), ops (JSON), their digest, replays, its member of the
--               index, and a stamp of when it was stored, so that a late delete spares an import
-- index         lexical set of archivedAt (15 digits) and id
-- counted:<id>  the latest replays, so that a resent one is counted once
--
-- verb   store (archives: {id, format, archivedAt, summary, ops, digest, replays}): all of them, or none if one
--          differs from what is stored under its id, or if `dry`
--        get (id, known: a digest whose ops the caller has) |
--        stamp (id) | list (before, limit) | delete (id, stamp) | count (id, txId)

local ARCHIVE_INDEX
on_app(function() ARCHIVE_INDEX = PREFIX .. 'index' end)

local verbs = {}

local function index_member(id, archived_at)
  return string.format('%015d', archived_at) .. id
end

local function read_archive(id, brief, known)
  local key = PREFIX .. 'archive:' .. id
  local row = call('HMGET', key, 'format', 'summary', 'replays', 'digest')
  if not row[1] then return {reason = 'archive-not-found'} end
  if tonumber(row[1]) > FORMAT then return {reason = 'unsupported-format', format = row[1]} end
  return {summary = row[2], replays = tonumber(row[3]), digest = row[4],
    ops = not brief and row[4] ~= known and call('HGET', key, 'ops') or nil}
end

function verbs.store()
  local new = {}
  for _, archive in ipairs(request.archives) do
    local existing = read_archive(archive.id, true)
    if existing.reason == 'archive-not-found' then
      new[#new + 1] = archive
    elseif existing.digest ~= archive.digest then
      return {reason = 'archive-exists', archiveId = archive.id}
    end
  end
  for _, archive in ipairs(request.dry and {} or new) do
    local member = index_member(archive.id, archive.archivedAt)
    call('HSET', PREFIX .. 'archive:' .. archive.id, 'format', archive.format, 'summary', archive.summary,
      'ops', archive.ops, 'digest', archive.digest, 'replays', archive.replays, 'member', member,
      'stamp', concat(call('TIME'), '.'))
    call('ZADD', ARCHIVE_INDEX, '0', member)
  end
  return {stored = #new}
end

function verbs.get()
  return read_archive(request.id, false, request.known)
end

function verbs.stamp()
  return {stamp = call('HGET', PREFIX .. 'archive:' .. request.id, 'stamp')}
end

function verbs.list()
  local members = call('ZREVRANGEBYLEX', ARCHIVE_INDEX, request.before and '(' .. request.before or '+',
    '-', 'LIMIT', '0', request.limit + 1)
  local archives = {}
  for i = 1, math.min(#members, request.limit) do
    archives[i] = read_archive(sub(members[i], 16), true)
    if archives[i].reason then return archives[i] end
  end
  return {archives = archives, cursor = #members > request.limit and members[request.limit] or nil,
    total = call('ZCARD', ARCHIVE_INDEX)}
end

function verbs.delete()
  local key = PREFIX .. 'archive:' .. request.id
  if call('HGET', key, 'stamp') ~= request.stamp then return {deleted = false} end
  call('ZREM', ARCHIVE_INDEX, call('HGET', key, 'member'))
  return {deleted = call('UNLINK', key, PREFIX .. 'counted:' .. request.id) > 0}
end

function verbs.count()
  local key, counted = PREFIX .. 'archive:' .. request.id, PREFIX .. 'counted:' .. request.id
  proceed_when_full()
  if call('EXISTS', key) == 0 or call('ZADD', counted, 'NX', now, request.txId) == 0 then
    return {counted = false}
  end
  call('ZREMRANGEBYRANK', counted, '0', '-1001')
  return {counted = call('HINCRBY', key, 'replays', '1')}
end

return function()
  return verbs[request.verb]()
end
