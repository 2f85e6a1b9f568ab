-- Lock admission. Checks cost the depth of the path, however many locks others hold.
--#include sessions

-- `cleared[id]`: no other writer holds anything beneath it; 'mine' if this one holds it where it is.
local held, lock_is_live, cleared
on_call(function() held, lock_is_live, cleared = {}, {}, {} end)

local function last_id(lock)
  return string.match(select(2, split_lock(lock)), '[^\255]*$')
end

local function conflict_with(lock, id)
  local writer = split_lock(lock)
  if writer == request.writer then return nil end
  if lock_is_live[writer] == nil then
    local is_live = holds_locks(live_state(writer))
    local unfinished = not is_live and select(2, release_locks(writer))
    if unfinished then return unfinished end
    lock_is_live[writer] = is_live
  end
  if not lock_is_live[writer] then return nil end
  return {reason = 'conflict', heldBy = writer, lockedId = id or last_id(lock)}
end

-- No other writer holds any of these.
local function admit(ids)
  prefetch(held, HELD, ids)
  for i = 1, #ids do
    local refusal = held[ids[i]] and conflict_with(held[ids[i]], ids[i])
    if refusal then return refusal end
  end
  return nil
end

local function lock_on(path)
  return concat(path, SEP) .. '\255\255' .. request.writer
end

-- No other writer holds the component at the end of `path`, an ancestor or a descendant.
local function admit_subtree(path)
  local refusal, id = admit(path), path[#path]
  if refusal or cleared[id] then return refusal end
  if held[id] and held[id] == lock_on(path) then
    cleared[id] = 'mine'
    return nil
  end
  local prefix = concat(path, SEP) .. SEP
  local from, page = '[' .. prefix, 1
  while true do
    local locks = call('ZRANGEBYLEX', LOCKS, from, '(' .. prefix .. SEP, 'LIMIT', '0', page)
    for i = 1, #locks do
      refusal = conflict_with(locks[i])
      if refusal then return refusal end
    end
    if #locks < page then break end
    from, page = '(' .. locks[#locks], page * 4
  end
  cleared[id] = true
  return nil
end

local function drop_lock(id, lock)
  unlist_lock(id, lock)
  held[id] = false
end

local function reserve(ids)
  local fields, members, reservation = {}, {}, '\255\255' .. request.writer
  prefetch(held, HELD, ids)
  for _, id in ipairs(ids) do
    if held[id] and split_lock(held[id]) ~= request.writer then drop_lock(id, held[id]) end
    if not held[id] then
      local count = #fields
      held[id], fields[count + 1], fields[count + 2] = reservation, id, reservation
      members[count + 1], members[count + 2] = '0', SEP .. request.writer .. RESERVED .. SEP .. id
    end
  end
  call_batched('HSET', HELD, fields)
  call_batched('ZADD', LOCKS, members)
end

local function take_lock(op)
  local id, lock = op[ID], lock_on(op[PATH])
  if op[KIND] == 'move' then
    -- Locks inside a moved subtree would go on guarding its old ancestors, so they lose their paths.
    local prefix, inside = concat(op[OLD_PATH], SEP) .. SEP, {}
    for _, inner in ipairs(call('ZRANGEBYLEX', LOCKS, '[' .. prefix, '(' .. prefix .. SEP)) do
      inside[#inside + 1] = last_id(inner)
      drop_lock(inside[#inside], inner)
    end
    reserve(inside)
  elseif op[KIND] == 'remove' and #op[DATA] > 3 then
    local inside = {}
    for node = 4, #op[DATA], 3 do inside[#inside + 1] = op[DATA][node] end
    reserve(inside)
  end
  if held[id] == nil then held[id] = call('HGET', HELD, id) end
  if held[id] ~= lock then
    if held[id] then drop_lock(id, held[id]) end
    call('HSET', HELD, id, lock)
    call('ZADD', LOCKS, '0', lock, '0', SEP .. request.writer .. SEP .. id)
    held[id] = lock
  end
end

-- Hold what admitted ops have written.
local function take_locks(ops)
  for i = 1, #ops do
    local op = ops[i]
    if op[KIND] ~= 'set' or cleared[op[ID]] ~= 'mine' then take_lock(op) end
  end
end
