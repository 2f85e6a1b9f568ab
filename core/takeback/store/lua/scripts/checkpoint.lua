-- Make and delete checkpoints.
--
-- writer, id, fingerprint   who asks, and what makes a resend recognisable
-- decline   a refusal of the caller's own, given unless the request was already answered
-- dry   only give the verdict
-- verb
--   create (name)   for a hosted tree also its root, the revision that it was read at, and the
--       changes that turn the copy into it, with the copyVersion that they were worked out from.
--       Without those, or if the copy has changed, the answer is `needsCopy`
--   delete (name)   answers the number for drop_rows
--   drop_rows (number)   frees a slice of what was saved. It attaches where to go on from, which
--       the next call encloses
local Hash = require('hash')
local authors = require('checkpoints/authors')
local journal = require('journal/journal')
local lookup = require('journal/lookup')
local migration = require('migration')
local ops = require('ops')
local records = require('checkpoints/records')
local saving = require('checkpoints/saving')
local sessions = require('session/sessions')

local verbs = {}

local function update_copy()
  for i, name in ipairs({ 'props', 'links' }) do
    local hash = Hash.new(records.hash_key(name))
    for field, value in pairs(request.changes[i]) do
      hash:put(field, value)
    end
    saving.before_flush(sub(name, 1, 1), hash)
    hash:flush()
  end
  app.copyVersion = request.nonce
end

-- Writes that landed after the hosted tree was read came after the checkpoint.
local function note_work_since(revision)
  for number = math.max(revision + 1, lookup.first()), journal.revision do
    local header, body = lookup.read(number)
    if header[CHANGED] then
      authors.note_work(header[EVENT], header[WRITER], header[HEAD], ops.decode(body))
    end
  end
end

function verbs.create()
  local name, existing = request.name, records.find(request.name)
  if existing then return { reason = 'checkpoint-exists', name = name, revision = existing[2] } end
  if request.dry then return { revision = journal.revision } end
  if app.hosted then
    if not request.changes or request.copyVersion ~= (app.copyVersion or '') then
      return { needsCopy = true }
    end
    update_copy()
  end
  local number, revision = (app.checkpointsMade or 0) + 1, request.revision or journal.revision
  app.checkpointsMade, app.newestCheckpoint = number, number
  save_app()
  call(
    'HSET',
    PREFIX .. 'checkpoints',
    name,
    pack(number, revision, now, request.writer, request.root or app.root)
  )
  call('ZADD', PREFIX .. 'checkpoint-order', number, name)
  note_work_since(revision)
  return { revision = revision }
end

function verbs.delete()
  local record = records.find(request.name)
  if not record then return records.not_found(request.name) end
  if request.dry then return { number = record[1] } end
  call('HDEL', PREFIX .. 'checkpoints', request.name)
  call('ZREM', PREFIX .. 'checkpoint-order', request.name)
  local newest = records.newest_name()
  app.newestCheckpoint = newest and records.find(newest)[1]
  if not newest then
    call(
      'UNLINK',
      PREFIX .. 'saved',
      PREFIX .. 'saved-at',
      PREFIX .. 'copy-props',
      PREFIX .. 'copy-links'
    )
    app.copyVersion = nil
  end
  save_app()
  return { number = record[1] }
end

return function()
  if not app then return { reason = 'unknown-app' } end
  if request.dry then return verbs[request.verb]() end
  if request.verb == 'drop_rows' then
    proceed_when_full()
    local from = saving.drop_rows(request.number, enclosure)
    return { isDone = not from }, { from }
  end
  local session, instead = sessions.load(request.writer, request.id)
  if not session then return instead end
  if session.receipt then return sessions.first_answer(session, session.receipt) end

  if request.verb == 'create' then
    refuse_when_full()
  else
    proceed_when_full()
  end
  migration.advance()
  local answer = request.decline or verbs[request.verb]()
  if answer.needsCopy then return answer end
  sessions.renew(session)
  return sessions.answer_once(session, answer)
end
