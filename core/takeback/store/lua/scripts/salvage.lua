-- Settle the latest batch of an atomic tree, for the host with `fence`. See `change/stages.lua`.
--
-- attempt, writer   the batch. Answers `isRecorded`; if not, no late commit can record it any more
-- ops, facts, corrections, txId   the tree could not take it back. It goes into the journal
--           as an aborted transaction, so that it shows and can be reverted
local hosted = require('tree/hosted')
local journal = require('journal/journal')
local apply_ops = require('change/primitives')
local stages = require('change/stages')
local stamps = require('tree/stamps')

local function journal_as_aborted()
  request.facts.imagined = {}
  local applied, refusal =
    apply_ops(request.ops, { guards = NONE }, stamps.begin(journal.next(), request.txId))
  if not applied then return refusal end
  stages.correct(applied)
  hosted.flush()
  stamps.flush()
  journal.append(
    'abort',
    request.writer,
    { request.txId, false, false, #applied },
    pack(applied),
    applied,
    true
  )
  stages.note_recorded()
  return { isRecorded = true }
end

return function()
  if not app or stages.is_fenced() then return { redirect = 'fenced' } end
  proceed_when_full()
  if stages.is_recorded() then return { isRecorded = true } end
  if request.ops then return journal_as_aborted() end
  stages.void()
  return { isRecorded = false }
end
