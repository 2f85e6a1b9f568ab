-- Whether the requester may write somewhere, and the locks that it holds afterwards. A check costs
-- the depth of the path, however many locks others hold.
local Hash = require('hash')
local locks = require('session/locks')
local sessions = require('session/sessions')

local admission = {}
-- `cleared[id]`: no other writer holds anything beneath it; 'mine' if this one holds it where it is.
local hash, held, ends_of_locks, cleared, own_ending
on_call(function()
  hash, own_ending = Hash.new(locks.held_key), '\255\255' .. request.writer
  held, ends_of_locks, cleared = hash.values, NONE, {}
end)

function admission.load(ids)
  hash:load(ids)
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
    local refusal = lock and sub(lock, -#own_ending) ~= own_ending and conflict_with(lock, ids[i])
    if refusal then return refusal end
  end
  return nil
end

-- A refusal if another writer holds the component at the end of `path`, an ancestor or a descendant.
function admission.check_subtree(path)
  local refusal, id = admission.check_ids(path), path[#path]
  if refusal or cleared[id] then return refusal end
  if held[id] and held[id] == concat(path, SEP) .. own_ending then
    cleared[id] = 'mine'
    return nil
  end
  local prefix = concat(path, SEP) .. SEP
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

local function drop(id, lock)
  locks.unlist(id, lock)
  held[id] = false
end

local function reserve(ids)
  local fields, members, count, reservation = {}, {}, 0, locks.on(NONE, request.writer)
  hash:load(ids)
  for _, id in ipairs(ids) do
    if held[id] and locks.split(held[id]) ~= request.writer then drop(id, held[id]) end
    if not held[id] then
      held[id], fields[count + 1], fields[count + 2] = reservation, id, reservation
      members[count + 1], members[count + 2] = '0', locks.listing(id, request.writer, true)
      count = count + 2
    end
  end
  call_batched('HSET', locks.held_key, fields)
  call_batched('ZADD', locks.key, members)
end

-- Locks inside a moved subtree would go on guarding its old ancestors, so they lose their paths.
local function detach_inner_locks(old_path)
  local prefix, inside = concat(old_path, SEP) .. SEP, {}
  for i, lock in ipairs(call('ZRANGEBYLEX', locks.key, '[' .. prefix, '(' .. prefix .. SEP)) do
    inside[i] = last_id(lock)
    drop(inside[i], lock)
  end
  reserve(inside)
end

local function take_lock(op)
  local id, lock = op[ID], locks.on(op[PATH], request.writer)
  if op[KIND] == 'move' then
    detach_inner_locks(op[OLD_PATH])
  elseif op[KIND] == 'remove' and #op[DATA] > 3 then
    local inside = {}
    for node = 4, #op[DATA], 3 do
      inside[#inside + 1] = op[DATA][node]
    end
    reserve(inside)
  end
  if hash:get(id) == lock then return end
  if held[id] then drop(id, held[id]) end
  call('HSET', locks.held_key, id, lock)
  call('ZADD', locks.key, '0', lock, '0', locks.listing(id, request.writer))
  held[id] = lock
end

-- Hold what admitted ops have written.
function admission.take_locks(applied)
  for i = 1, #applied do
    local op = applied[i]
    if op[KIND] ~= 'set' or cleared[op[ID]] ~= 'mine' then take_lock(op) end
  end
end

function admission.is_held(id)
  return hash:get(id) and true
end

return admission
