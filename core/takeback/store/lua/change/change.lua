-- What all calls that change a tree have in common: run ops as this requester, and record them.
-- Whole or not at all. Each script in `scripts/` that changes a tree passes in its job:
--
--   plan(session)   what to run, or nil and a refusal. A plan has:
--       ops, tx_id
--       source          what the ops were taken from, if the script and not the caller chose them
--       is_recorded     the ops come from a stack or the journal, with their stamps
--       guard           what looks at each op before it runs
--       is_capped       the limits on bytes apply; what is on a stack may always be taken back
--       counts_ops, most_components   and so do these limits
--   record(session, plan, outcome)   put the applied ops on a stack and into the journal
--   works_in_open, ends_open, works_when_full
--   needs_states    it must know what is reverted, so it waits for the end of a migration
--
-- The request has:
--   writer, id, fingerprint, nonce   who asks, and what makes a resend recognisable
--   lasting         keep the receipt in the journal too
--   force, skip, dry, and those of `change/based_on.lua`
--   subtree         the id that the requester's writes are limited to
--   patient         the caller will try again after a `conflict`, so that gets no receipt
--   tentative       the caller will plan again after a refusal, or send it back as `decline`
--   policy, shape   the app's, as the caller knows them
--   vetted          the digest of the dry run that the policy has seen
--   decline         a refusal of the caller's own, given unless the request was already answered
--   fence, mode...  from a hosted tree's host; see `change/stages.lua`
--
-- Redirects: app (it has another policy or shape), host (send the call there), again (what the
-- caller saw has changed), fenced (no longer the host), recover (an earlier call's intent is still
-- there), paused and busy (see `prelude/library.lua`), late (the caller has given up), releasing (a
-- slice of tidying was done, and more is left).
local admission = require('change/admission')
local based_on = require('change/based_on')
local journal = require('journal/journal')
local lookup = require('journal/lookup')
local migration = require('migration')
local obstacles = require('change/obstacles')
local open = require('session/open')
local ops = require('ops')
local pacing = require('pacing')
local apply_ops = require('change/primitives')
local sessions = require('session/sessions')
local stacks = require('session/stacks')
local stages = require('change/stages')
local stamps = require('tree/stamps')
local structure = require('tree/structure')

local change = {}

function change.new_tx_id()
  return 'tx-' .. request.nonce
end

-- The components that a new transaction, or the open one, may still change.
function change.room_for_components(session)
  local used = (session.state.openComponents or 0)
    + (request.carried and request.carried.components or 0)
  return limits.max_components_per_transaction - used
end

function change.journal(event, session, head, outcome)
  local receipt = request.lasting and lookup.lasting_receipt(outcome.answer)
  journal.append(
    event,
    session.writer,
    head,
    outcome.body,
    outcome.applied,
    #outcome.applied > 0,
    receipt
  )
end

-- Record the outcome as a new transaction on the requester's stack.
function change.commit(event, session, plan, outcome, flips)
  local head = { plan.tx_id, request.name or false, false, #outcome.applied, request.source }
  if request.meta then ops.set_field(head, TX_META, request.meta) end
  if flips then ops.set_field(head, FLIPS, flips) end
  change.journal(event, session, head, outcome)
  stacks.commit(session, head, outcome.body, outcome.applied)
end

local function guards_of(plan)
  local is_based = based_on.is_needed()
  if not plan.guard then return is_based and { based_on } or NONE end
  return is_based and { based_on, plan.guard } or { plan.guard }
end

-- A policy judges ops where they land, so those must not have changed since it saw them.
local function digest_of(plan, applied)
  local parts = { plan.source or '' }
  for i, op in ipairs(applied) do
    parts[i + 1] = op[KIND] .. SEP .. concat(op[PATH], SEP)
  end
  return redis.sha1hex(concat(parts, SEP .. SEP))
end

-- The applied ops with what goes with them, or nil and the reply to give.
local function run_plan(session, plan)
  local state, list = session.state, plan.ops
  local refusal = plan.counts_ops and open.check_room(state, #list, 0)
  if refusal then return nil, refusal end
  local outcome
  if request.mode == 'finish' then
    outcome = {
      applied = list,
      components = request.carried.components,
      left_out = request.carried.leftOut,
    }
  else
    plan.guards = guards_of(plan)
    pacing.begin(session, #list)
    local applied, components, left_out =
      apply_ops(list, plan, stamps.begin(journal.next(), plan.tx_id))
    if not applied then return nil, components end
    if request.vetted and request.vetted ~= digest_of(plan, applied) then
      return nil, { redirect = 'again' }
    end
    if request.mode == 'commit' then stages.correct(applied) end
    outcome = {
      applied = applied,
      components = components,
      left_out = left_out,
      body = false,
      answer = false,
    }
  end
  outcome.body = pack(outcome.applied)
  pacing.end_stage()
  refusal = plan.is_capped and open.check_room(state, 0, #outcome.body)
  if refusal then return nil, refusal end
  return outcome
end

local function answer_of(plan, applied)
  local answer = {
    txId = plan.tx_id,
    ops = #applied,
    idMap = plan.id_map,
    revision = (request.dry or #applied == 0) and journal.revision or journal.next(),
  }
  obstacles.report(answer)
  return answer
end

local function store(job, session, plan, outcome)
  local applied, state = outcome.applied, session.state
  local keeps_locks = app.locks ~= 'transaction' or state.open and not job.ends_open
  pacing.begin_storing()
  if request.mode == 'finish' then stages.finish(applied) end
  if not app.hosted or request.mode then
    structure.tree.flush()
    pacing.end_stage()
    stamps.flush()
  end
  if keeps_locks and not request.lockless then admission.take_locks(applied) end
  pacing.end_stage()
  job.record(session, plan, outcome)
  pacing.finish()
  state.wroteAt = journal.at
  if keeps_locks then
    sessions.note_activity(session, #applied > 0)
  elseif state.locksUntil then
    sessions.let_go(session)
  end
end

local function refusal_of_request(job, session)
  local state = session.state
  local refusal = request.decline or state.timedOut and open.report_timeout(session)
  if refusal then return refusal end
  if state.open and not job.works_in_open then
    return { reason = 'transaction-already-open', txId = state.open }
  end
  if (request.basedOn or 0) > journal.revision then
    return { reason = 'future-revision', revision = journal.revision }
  end
end

-- Returns the reply, and whether it is final, so that a resend must get it too.
local function attempt(job, session)
  local refusal = refusal_of_request(job, session)
  if refusal then return refusal, true end
  local plan
  plan, refusal = job.plan(session)
  if not plan then return refusal, not (refusal.redirect or request.tentative) end
  if request.expect and request.expect ~= plan.source then return { redirect = 'again' } end
  if request.mode == 'peek' then return { applied = plan.ops, expect = plan.source } end
  if plan.source then plan.ops = request.ops or plan.ops end -- a host sends them back, step by step

  local outcome
  outcome, refusal = run_plan(session, plan)
  if not outcome then
    if refusal.reason == 'obstacles' then refusal.revision = journal.revision end
    local will_try_again = request.tentative
      or request.patient and refusal.reason == 'conflict'
      or refusal.reason == 'obstacles' and request.seen
    return refusal, not (refusal.redirect or will_try_again)
  end
  if request.mode == 'step' then
    local reply =
      stages.note_step(outcome.applied, plan.tx_id, outcome.components, outcome.left_out)
    reply.idMap = plan.id_map
    return reply
  end
  outcome.answer = answer_of(plan, outcome.applied)
  if job.add_to_answer then job.add_to_answer(outcome.answer, outcome.applied, outcome.left_out) end
  if request.dry or request.mode == 'rehearse' then
    outcome.answer.applied, outcome.answer.leftOut = outcome.applied, outcome.left_out
    outcome.answer.digest = app.policy and digest_of(plan, outcome.applied)
    return outcome.answer
  end
  store(job, session, plan, outcome)
  if request.mode == 'commit' then stages.commit(outcome.applied, outcome.answer, session.state) end
  return outcome.answer, true
end

local function redirect_for_request()
  if app.policy ~= request.policy or app.shape ~= request.shape then
    return { redirect = 'app', policy = app.policy, shape = app.shape }
  elseif request.fence then
    if stages.is_fenced() then return { redirect = 'fenced' } end
    if request.deadline and now > request.deadline then return { redirect = 'late' } end
  elseif app.hosted and not request.decline then
    return { redirect = 'host' }
  end
end

-- The `main` of a script that changes a tree.
function change.main(job)
  return function()
    if not app then return { reason = 'unknown-app' } end
    if request.facts then request.facts.imagined = {} end
    local is_preview = request.dry and not request.id
    local session, instead = (is_preview and sessions.look_at or sessions.load)(
      request.writer,
      request.id
    )
    if not session then return instead end

    local receipt = session.receipt or request.lasting and lookup.find_lasting_receipt()
    -- A method's receipt is provisional while it runs. Its resend waits at the host for the result.
    local waits_for_result = job.is_method and app.hosted and not request.fence
    if receipt and not waits_for_result then return sessions.first_answer(session, receipt) end
    instead = redirect_for_request()
    if instead then
      sessions.touch(session)
      return instead
    end

    if not request.dry then
      local is_in_the_tree = request.mode == 'finish' or request.mode == 'commit'
      if job.works_when_full or is_in_the_tree then
        proceed_when_full()
      else
        refuse_when_full()
      end
      local is_migrating = migration.advance()
      if is_migrating and job.needs_states and (request.mode or 'peek') == 'peek' then
        return { redirect = 'releasing' }
      end
    end
    sessions.renew(session)
    -- What its timers have cleared is saved now, since a call that pauses may never go on.
    if session.ended then sessions.touch(session) end
    local reply, is_final = attempt(job, session)
    if request.dry or not is_final then
      sessions.touch(session)
      return reply
    end
    if reply.reason and request.lasting then lookup.keep_lasting_receipt(reply) end
    return sessions.answer_once(session, reply)
  end
end

return change
