-- Lock admission. Checks cost the depth of the path, however many locks others hold.
--#include sessions

local held, lock_is_live, nothing_beneath
on_call(function() held, lock_is_live, nothing_beneath = {}, {}, {} end)

local function conflict_with(lock)
  local writer, path = split_lock(lock)
  if writer == request.writer then return nil end
  if lock_is_live[writer] == nil then
    local packed = call('HGET', session_key(writer), 'state')
    local state = packed and decode(packed)
    lock_is_live[writer] = state and math.min(state.locksUntil or 0, state.expires) > now
    if not lock_is_live[writer] then release_locks(writer) end
  end
  if not lock_is_live[writer] then return nil end
  return {reason = 'conflict', heldBy = writer, lockedId = string.match(path, '[^\255]*$')}
end

-- No other writer holds any of these.
local function admit(ids)
  prefetch(held, HELD, ids)
  for i = 1, #ids do
    local refusal = held[ids[i]] and conflict_with(held[ids[i]])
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
  if refusal or nothing_beneath[id] or held[id] and held[id] == lock_on(path) then return refusal end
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
  nothing_beneath[id] = true
  return nil
end

local function drop_lock(id, lock)
  call('ZREM', LOCKS, lock, SEP .. split_lock(lock) .. SEP .. id)
  held[id] = false
end

-- Hold what admitted ops have written.
local function take_locks(ops)
  for i = 1, #ops do
    local op = ops[i]
    local id, lock = op[ID], lock_on(op[PATH])
    if op[KIND] == 'move' then
      -- Locks inside a moved subtree would go on guarding its old ancestors. Its own covers them.
      local prefix = concat(op[OLD_PATH], SEP) .. SEP
      for _, inner in ipairs(call('ZRANGEBYLEX', LOCKS, '[' .. prefix, '(' .. prefix .. SEP)) do
        local inner_id = string.match(select(2, split_lock(inner)), '[^\255]*$')
        drop_lock(inner_id, inner)
        call('HDEL', HELD, inner_id)
      end
    end
    if held[id] == nil then held[id] = call('HGET', HELD, id) end
    if held[id] ~= lock then
      if held[id] then drop_lock(id, held[id]) end
      call('HSET', HELD, id, lock)
      call('ZADD', LOCKS, '0', lock, '0', SEP .. request.writer .. SEP .. id)
      held[id] = lock
    end
  end
end
