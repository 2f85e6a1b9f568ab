-- A call on a hosted tree comes in stages, from the app's host. `request.mode` says which:
--
--   peek      tell which ops an undo, a redo, a rollback or a revert would run
--   rehearse  check the whole call against `facts`, what the host has just read from the tree
--   step      admit some of its ops against fresh facts, and note them as intent. The host then
--             changes the tree. If it dies, the next host takes back whatever intent is left
--   finish    record the ops of all steps, and clear the intent
--
-- Nothing but the intent is stored before the finish. So each step answers with what the host must
-- carry to the later stages: stamps, positions, obstacles, and the ops that were left out.
--
-- An atomic tree takes a whole call as one batch, and remembers the latest itself. Its stages are
-- peek, rehearse and:
--
--   commit    run the call again on the facts that the batch found, put in the `corrections` that
--             the tree read back, and record it
--
-- batch   field of the meta hash: the attempt that was recorded last, or one that must not be
-- intent  hash: `attempt`, and each step's ops by its number
-- kept    hash: token → a removed subtree that the tree keeps alive, and whose it is
local hosted = require('tree/hosted')
local json = require('tree/json')
local locks = require('session/locks')
local obstacles = require('change/obstacles')
local stamps = require('tree/stamps')

local stages = {}
local INTENT, KEPT
on_app(function()
  INTENT, KEPT = PREFIX .. 'intent', PREFIX .. 'kept'
end)

local function lost_lease()
  return call('GET', PREFIX .. 'host') ~= request.fence
end

local function continues_attempt()
  return request.mode == 'finish' and #request.ops > 0 or (request.step or 1) > 1
end

local function owns_intent()
  return call('HGET', INTENT, 'attempt') == request.attempt
end

local function is_void()
  return request.mode == 'commit' and call('HGET', META, 'batch') == 'void ' .. request.attempt
end

function stages.is_fenced()
  return lost_lease() or (continues_attempt() and not owns_intent()) or is_void()
end

function stages.is_recorded()
  return call('HGET', META, 'batch') == request.attempt
end

function stages.note_recorded()
  call('HSET', META, 'batch', request.attempt)
end

function stages.void()
  call('HSET', META, 'batch', 'void ' .. request.attempt)
end

local function correct_set(op, found)
  local changes, seen, differs = op[DATA], {}, false
  for i = 1, #changes, 3 do
    local name, new = changes[i], changes[i + 2]
    if found.before then changes[i + 1] = found.before[name] or '' end
    seen[#seen + 1] = found.after and found.after[name] or new
    differs = differs or not json.same(seen[#seen], new)
  end
  op[SEEN] = differs and seen
end

-- Make ops that were applied to the facts say what the tree really found and left.
function stages.correct(applied)
  for i, op in ipairs(applied) do
    local kind, found = op[KIND], request.corrections[i]
    if kind == 'patch' then
      op[SEEN] = false
    elseif kind == 'set' then
      if found then correct_set(op, found) end
    else
      op[INDEX] = found.index
      if kind == 'move' then op[OLD_INDEX] = found.oldIndex end
      if kind == 'insert' then op[SEEN] = found.nodes end
      if kind == 'remove' then op[DATA] = found.nodes or op[DATA] end
    end
  end
end

-- Besides the answer, a host learns whether its next call from this writer needs a rehearsal.
function stages.commit(applied, answer, state)
  stages.note_recorded()
  for _, op in ipairs(applied) do
    if op[KIND] == 'remove' and op[TOKEN] then
      call('HSET', KEPT, op[TOKEN], pack(op[ID], request.writer, answer.txId))
    elseif op[KIND] == 'insert' and op[TOKEN] then
      call('HDEL', KEPT, op[TOKEN])
    end
  end
  answer.attempt, answer.isOpen = request.attempt, state.open and true
  if request.isAlone or locks.are_all_of(request.writer) then
    answer.room = limits.max_ops_per_transaction - (state.openOps or 0)
  end
end

-- What the host does to the tree: the ops, with a set of whole values in place of each patch.
local function effects_of(applied)
  local effects = {}
  for i, op in ipairs(applied) do
    effects[i] = op
    if op[KIND] == 'patch' then
      effects[i], op[SEEN] = { 'set', op[ID], op[PATH], op[SEEN] }, false
    end
  end
  return effects
end

function stages.note_step(applied, tx_id, components, left_out)
  local effects = effects_of(applied)
  if request.step == 1 and #applied > 0 then
    if not owns_intent() and call('EXISTS', INTENT) == 1 then return { redirect = 'recover' } end
    call('HSET', INTENT, 'attempt', request.attempt, '1', pack(effects, request.writer))
  elseif #applied > 0 then
    call(
      'HSET',
      INTENT,
      request.step - 1,
      pack(request.previous, request.writer),
      request.step,
      pack(effects, request.writer)
    )
  end
  local patched = {}
  for i, op in ipairs(applied) do
    if op[KIND] == 'remove' then
      call('HSET', KEPT, op[TOKEN], pack(op[ID], request.writer, tx_id))
    end
    if op[KIND] == 'patch' then patched[#patched + 1] = { i - 1, op } end
  end
  return {
    applied = effects,
    patches = patched,
    carry = {
      stamps = stamps.changes(),
      positions = hosted.changes(),
      obstacles = obstacles.changes(),
      leftOut = left_out,
      components = components,
    },
  }
end

function stages.finish(applied)
  if #applied > 0 then call('UNLINK', INTENT) end
  for _, op in ipairs(applied) do
    if op[KIND] == 'insert' and op[TOKEN] then call('HDEL', KEPT, op[TOKEN]) end
  end
end

return stages
