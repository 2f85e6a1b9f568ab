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
-- intent  hash: `attempt`, and each step's ops by its number
-- kept    hash: token → a removed subtree that the tree keeps alive, and whose it is
local hosted = require('tree/hosted')
local obstacles = require('change/obstacles')
local stamps = require('tree/stamps')

local stages = {}
local INTENT, KEPT
on_app(function() INTENT, KEPT = PREFIX .. 'intent', PREFIX .. 'kept' end)

local function lost_lease()
  return call('GET', PREFIX .. 'host') ~= request.fence
end

local function continues_attempt()
  return request.mode == 'finish' and #request.ops > 0 or (request.step or 1) > 1
end

local function owns_intent()
  return call('HGET', INTENT, 'attempt') == request.attempt
end

function stages.is_fenced()
  return lost_lease() or (continues_attempt() and not owns_intent())
end

-- What the host does to the tree: the ops, with a set of whole values in place of each patch.
local function effects_of(applied)
  local effects = {}
  for i, op in ipairs(applied) do
    effects[i] = op
    if op[KIND] == 'patch' then effects[i], op[SEEN] = {'set', op[ID], op[PATH], op[SEEN]}, false end
  end
  return effects
end

function stages.note_step(applied, tx_id, components, left_out)
  local effects = effects_of(applied)
  if request.step == 1 and #applied > 0 then
    if not owns_intent() and call('EXISTS', INTENT) == 1 then return {redirect = 'recover'} end
    call('HSET', INTENT, 'attempt', request.attempt, '1', pack(effects, request.writer))
  elseif #applied > 0 then
    call('HSET', INTENT, request.step - 1, pack(request.previous, request.writer),
      request.step, pack(effects, request.writer))
  end
  local patched = {}
  for i, op in ipairs(applied) do
    if op[KIND] == 'remove' then call('HSET', KEPT, op[TOKEN], pack(op[ID], request.writer, tx_id)) end
    if op[KIND] == 'patch' then patched[#patched + 1] = {i - 1, op} end
  end
  return {applied = effects, patches = patched, carry = {stamps = stamps.changes(), positions = hosted.changes(),
    obstacles = obstacles.changes(), leftOut = left_out, components = components}}
end

function stages.finish(applied)
  if #applied > 0 then call('UNLINK', INTENT) end
  for _, op in ipairs(applied) do
    if op[KIND] == 'insert' and op[TOKEN] then call('HDEL', KEPT, op[TOKEN]) end
  end
end

return stages
