-- A writer's two stacks, shared by the tools and the bare stacks.
--
--   open → committed ⇄ undone        an abort, a timeout or a rollback ends an open one
--
-- session:<writer>:undo, :redo  lists of transactions, newest last. Both hold ops in their forward
--                               form. A large one has only an outline there, so that listing or
--                               searching a stack stays cheap
-- session:<writer>:bodies       hash: the bodies of those. Their head's APART is {field, bytes}
local ops = require('ops')

local LARGE_BODY = 32 * 1024

local stacks = {}

-- Account for a record that has left a stack.
local function release(session, stack, record)
  local state = session.state
  local apart = state.bodies and ops.head_of(record)[APART]
  if stack == 'undo' then
    state.undoBytes = math.max((state.undoBytes or 0) - #record - (apart and apart[2] or 0), 0)
  end
  if not apart then return end
  call('HDEL', session.key .. ':bodies', apart[1])
  if stack == 'redo' then state.redoApart = state.redoApart - 1 end
end

-- What goes onto the stack, and how many bytes are stored apart from it.
local function to_record(session, stack, head, body, list)
  local state = session.state
  if #body <= LARGE_BODY then return pack(head) .. body, 0 end
  state.bodies, session.extend = (state.bodies or 0) + 1, true
  if stack == 'redo' then state.redoApart = (state.redoApart or 0) + 1 end
  call('HSET', session.key .. ':bodies', state.bodies, body)
  local marked = { unpack(head) }
  ops.set_field(marked, APART, { state.bodies, #body })
  return pack(marked) .. pack(ops.outline(list)), #body
end

-- `body` is `list`, packed.
local function push(session, stack, head, body, list)
  local key, state = session.key .. ':' .. stack, session.state
  local record, bytes_apart = to_record(session, stack, head, body, list)
  local depth = call('RPUSH', key, record)
  if depth == 1 then call('PEXPIREAT', key, state.keysUntil) end
  if stack == 'redo' then return end -- it holds only what came from the undo stack
  state.undoBytes = (depth > 1 and state.undoBytes or 0) + #record + bytes_apart
  -- A caller with smaller limits does not evict what another has been allowed to keep.
  state.depth = math.max(state.depth or depth - 1, limits.max_stack_depth)
  state.room = math.max(state.room or 0, limits.max_stack_bytes)
  while depth > state.depth or depth > 1 and state.undoBytes > state.room do
    release(session, stack, call('LPOP', key))
    depth = depth - 1
  end
end

local function clear_redo(session)
  local key, state = session.key .. ':redo', session.state
  while (state.redoApart or 0) > 0 do
    release(session, 'redo', call('RPOP', key))
  end
  call('UNLINK', key)
  state.undone, state.redoApart = nil, nil
end

function stacks.commit(session, head, body, list)
  head[COMMITTED_AT] = now
  if session.state.undone then clear_redo(session) end
  push(session, 'undo', head, body, list)
end

-- A record's head and its whole body.
function stacks.read(session, record)
  local head, body = ops.split_transaction(record)
  if not head[APART] then return head, body end
  body = call('HGET', session.key .. ':bodies', head[APART][1])
  head[APART] = nil
  return head, body
end

-- The transaction that an undo or a redo would take, or nil. `stack` has that verb's name.
function stacks.top(session, stack)
  local record = call('LINDEX', session.key .. ':' .. stack, '-1')
  if record then return stacks.read(session, record) end
  return nil
end

-- Move it to the other stack.
function stacks.cross_over(session, stack, head, body, list)
  release(session, stack, call('RPOP', session.key .. ':' .. stack))
  push(session, stack == 'undo' and 'redo' or 'undo', head, body, list)
  session.state.undone = true
end

function stacks.records(session, stack)
  return session.exists and call('LRANGE', session.key .. ':' .. stack, '0', '-1') or {}
end

function stacks.find(session, stack, tx_id)
  local key = session.key .. ':' .. stack
  for i = 1, session.exists and call('LLEN', key) or 0 do
    local record = call('LINDEX', key, -i)
    if ops.head_of(record)[TX_ID] == tx_id then return record end
  end
  return nil
end

function stacks.discard(session, stack, record)
  call('LREM', session.key .. ':' .. stack, '-1', record)
  release(session, stack, record)
end

return stacks
