-- The four primitive ops, and how a transaction of them is stored. `takeback/ops.py` reads the same.
--
-- set     {kind, id, path, {name, old, new, ...}, seen}
-- insert  {kind, id, path, nodes, seen, parent, index, appended, token}
-- remove  the same
-- move    {kind, id, path, old path, seen, parent, index, appended, old index}
-- bare    {kind, label, JSON}: recorded through the bare stacks, and opaque here
--
-- `nodes` is a subtree in document order, {id, depth, property lines, ...}. `seen` is what taking
-- the op back expects to find, where the op alone does not say: a move's neighbours, or how a
-- hosted target read back. `token` names the subtree while a hosted target keeps it alive.
--
-- A transaction is its packed head, {txId, name, committedAt, op count, source}, followed by its
-- body: one packed list of ops for each call that added some.

local KIND, ID, PATH, DATA, SEEN, PARENT, INDEX, APPENDED, TOKEN = 1, 2, 3, 4, 5, 6, 7, 8, 9
local OLD_PATH, OLD_INDEX = 4, 9
local TX_ID, NAME, COMMITTED_AT, COUNT = 1, 2, 3, 4

local function invert(op)
  local kind, data = op[KIND], op[DATA]
  if kind == 'set' then
    local swapped = {}
    for i = 1, #data, 3 do
      swapped[i], swapped[i + 1], swapped[i + 2] = data[i], data[i + 2], data[i + 1]
    end
    return {kind, op[ID], op[PATH], swapped, op[SEEN]}
  elseif kind == 'move' then
    return {kind, op[ID], data, op[PATH], op[SEEN], data[#data - 1], op[OLD_INDEX], false, op[INDEX]}
  end
  return {kind == 'insert' and 'remove' or 'insert', op[ID], op[PATH], data, op[SEEN],
    op[PARENT], op[INDEX], false, op[TOKEN]}
end

local function invert_all(ops)
  local inverses = {}
  for i = #ops, 1, -1 do inverses[#inverses + 1] = invert(ops[i]) end
  return inverses
end

local function split_transaction(record)
  local offset, head = cmsgpack.unpack_one(record, 0)
  return head, offset == -1 and '' or sub(record, offset + 1)
end

local function decode_ops(body)
  if body == '' then return {} end
  local offset, ops = cmsgpack.unpack_one(body, 0)
  while offset ~= -1 do
    local more
    offset, more = cmsgpack.unpack_one(body, offset)
    for i = 1, #more do ops[#ops + 1] = more[i] end
  end
  return ops
end
