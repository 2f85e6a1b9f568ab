-- Whether the requester may write somewhere, and the locks that it holds afterwards. A check costs
-- the depth of the path, however many locks others hold.
local Hash = require('hash')
local locks = require('session/locks')
local sessions = require('session/sessions')

local SEARCHES_BEFORE_COUNTING = 4

local admission = {}
local hash = Hash.of_app('held')
-- `cleared[id]`: no other writer holds anything beneath it. `is_alone`: nor anywhere else.
-- `own_ending` ends each of the requester's locks, and by itself is one without a path.
local held, ends_of_locks, cleared, own_ending, searches, is_alone
on_call(function()
  own_ending = request.writer and '\255\255' .. request.writer
  held, ends_of_locks, cleared, searches, is_alone = hash.values, NONE, {}, 0, false
end)

function admission.load(ids)
  hash:load(ids)
end

local function is_own(lock)
  return sub(lock, -#own_ending) == own_ending
end

local function last_id(lock)
  return match(select(2, locks.split(lock)), '[^\255]*$')
end

-- When a writer's locks end. If they have, its other timers are applied too, so that the journal
-- has its timed-out transaction before the write that comes after it.
local function end_of_locks(writer)
  local state = sessions.live_state(writer)
  if sessions.holds_locks(state) then return sessions.locks_end(state) end
  if not can_write() then return false end
  local session, unfinished = sessions.load(writer)
  if session and session.ended and session.exists then sessions.save(session) end
  return false, unfinished or select(2, locks.release(writer))
end

local function conflict_with(lock, id)
  local writer = locks.split(lock)
  if writer == request.writer then return nil end
  if ends_of_locks[writer] == nil then
    local ends, unfinished = end_of_locks(writer)
    if unfinished then return unfinished end
    if ends_of_locks == NONE then ends_of_locks = {} end
    ends_of_locks[writer] = ends
  end
  if not ends_of_locks[writer] then return nil end
  return {
    reason = 'conflict',
    heldBy = writer,
    lockedId = id or last_id(lock),
    expiresAt = ends_of_locks[writer],
  }
end

-- A refusal if another writer holds any of these.
function admission.check_ids(ids)
  for i = 1, #ids do
    if held[ids[i]] == nil then hash:load(ids) end
    local lock = held[ids[i]]
    local refusal = lock and not is_own(lock) and conflict_with(lock, ids[i])
    if refusal then return refusal end
  end
  return nil
end

-- A refusal if another writer holds the component at the end of `path`, an ancestor or a descendant.
function admission.check_subtree(path)
  local id, joined = path[#path], concat(path, SEP)
  if held[id] == nil then hash:load(path) end
  if is_alone then return nil end
  if held[id] == joined .. own_ending then
    -- Only a person can have put the requester's own lock beneath another writer's.
    return app.hosted and admission.check_ids(path) or nil
  end
  local refusal = admission.check_ids(path)
  if refusal or cleared[id] then return refusal end
  -- Where nobody else holds anything, a long call need not search beneath each component.
  searches = searches + 1
  is_alone = searches == SEARCHES_BEFORE_COUNTING and locks.are_all_of(request.writer)
  local prefix = joined .. SEP
  local from, page = '[' .. prefix, 1
  while true do
    local beneath = call('ZRANGEBYLEX', locks.key, from, '(' .. prefix .. SEP, 'LIMIT', '0', page)
    for i = 1, #beneath do
      refusal = conflict_with(beneath[i])
      if refusal then return refusal end
    end
    if #beneath < page then break end
    from, page = '(' .. beneath[#beneath], page * 4
  end
  cleared[id] = true
  return nil
end

-- A refusal unless the first `length` ids of `path` lead into the subtree that the requester is
-- limited to. A create, a move or a remove changes a parent, so it is the parent that must be in it.
function admission.check_scope(path, length, id)
  for i = 1, length do
    if path[i] == request.subtree then return nil end
  end
  return { reason = 'out-of-scope', componentId = id, subtree = request.subtree }
end

-- Locks inside a moved subtree would go on guarding its old ancestors, so they lose their paths.
local function detach_inner_locks(prefix)
  local inside = {}
  for i, lock in ipairs(call('ZRANGEBYLEX', locks.key, '[' .. prefix, '(' .. prefix .. SEP)) do
    inside[i] = last_id(lock)
  end
  hash:load(inside)
  for _, id in ipairs(inside) do
    hash:put(id, own_ending)
  end
end

-- The ids inside a removed subtree.
local function reserve(nodes)
  local inside = {}
  for node = 4, #nodes, 3 do
    inside[#inside + 1] = nodes[node]
  end
  hash:load(inside)
  for _, id in ipairs(inside) do
    if not (held[id] and is_own(held[id])) then hash:put(id, own_ending) end
  end
end

local function is_moved_later(path, number, moves)
  for i = 1, #path - 1 do
    local from_here = moves[path[i]] and moves[path[i]][concat(path, SEP, 1, i)]
    if from_here and from_here > number then return true end
  end
end

-- Hold what admitted ops have written.
function admission.take_locks(applied)
  local moves -- by id, and then by the joined path that it left: the number of the last such op
  for i = 1, #applied do
    local op = applied[i]
    if op[KIND] == 'move' then
      local left = concat(op[OLD_PATH], SEP)
      moves = moves or {}
      moves[op[ID]] = moves[op[ID]] or {}
      moves[op[ID]][left] = i
      detach_inner_locks(left .. SEP)
    end
  end
  for i = 1, #applied do
    local op = applied[i]
    local is_detached = moves and is_moved_later(op[PATH], i, moves)
    local lock = is_detached and own_ending or concat(op[PATH], SEP) .. own_ending
    if (held[op[ID]] or hash:get(op[ID])) ~= lock then hash:put(op[ID], lock) end
    if op[KIND] == 'remove' then reserve(op[DATA]) end
  end
  locks.flush(hash)
end

function admission.is_held(id)
  return hash:get(id) and true
end

return admission
