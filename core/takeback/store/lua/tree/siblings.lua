-- The children in one slot of one parent, in order: those stored in Redis, with this call's
-- additions and removals laid over them. A wide list costs no more than a narrow one.
--
-- order  lexical set, with a member for each component: the parent, then '\253' and the slot unless
--        it is the default one, SEP, the position's first level, then '\254', its other levels and
--        '\1' if it has any, and the id
local Sequence = require('tree/sequence')

local Siblings = {}
Siblings.__index = Siblings

local ORDER
on_app(function()
  ORDER = PREFIX .. 'order'
end)

local function prefix_of(parent, slot)
  return slot == '' and parent .. SEP or parent .. '\253' .. slot .. SEP
end

local function spell(position)
  if #position == 16 then return position end
  return sub(position, 1, 16) .. '\254' .. sub(position, 17) .. '\1'
end

function Siblings.member(id, parent, slot, position)
  return prefix_of(parent, slot) .. spell(position) .. id
end

-- A member's id and position.
local function parse(member)
  local at = find(member, SEP, 1, true) + 17
  if string.byte(member, at) ~= 254 then return sub(member, at), sub(member, at - 16, at - 1) end
  local stop = find(member, '\1', at, true)
  return sub(member, stop + 1), sub(member, at - 16, at - 1) .. sub(member, at + 1, stop - 1)
end

-- The ids of a parent's stored children, slot after slot. `most` bounds how many are read.
function Siblings.stored_ids(parent, most)
  local ids = call(
    'ZRANGEBYLEX',
    ORDER,
    '[' .. parent .. '\253',
    '(' .. parent .. SEP .. SEP,
    'LIMIT',
    '0',
    most or '-1'
  )
  for i = 1, #ids do
    ids[i] = parse(ids[i])
  end
  return ids
end

-- The `most` members that follow `member`, or come first, whatever their parents. Calls `visit` with
-- each one's id, parent, slot and position.
function Siblings.visit_after(member, most, visit)
  local members =
    call('ZRANGEBYLEX', ORDER, member and '(' .. member or '-', '+', 'LIMIT', '0', most)
  for i = 1, #members do
    local id, position = parse(members[i])
    local parent, slot = match(members[i], '^([^\253\255]*)\253?([^\255]*)')
    visit(id, parent, slot, position)
  end
end

function Siblings.store(removed, added)
  local scored = {}
  for i = 1, #added do
    scored[2 * i - 1], scored[2 * i] = '0', added[i]
  end
  call_batched('ZREM', ORDER, removed)
  call_batched('ZADD', ORDER, scored)
end

-- `added` holds {id, position, stored members before it} and `gone` the ranks of stored members,
-- both in order.
function Siblings.empty()
  return setmetatable({ stored = 0, added = Sequence.new(), gone = Sequence.new() }, Siblings)
end

function Siblings.load(parent, slot)
  local list = Siblings.empty()
  list.prefix, list.stored = prefix_of(parent, slot), false -- counted when that is needed
  return list
end

function Siblings:size()
  self.stored = self.stored
    or call('ZLEXCOUNT', ORDER, '[' .. self.prefix, '(' .. self.prefix .. SEP)
  return self.stored - self.gone.size + self.added.size
end

function Siblings:gone_before(rank)
  return self.gone:count_while(function(gone)
    return gone < rank
  end)
end

-- How many stored members come before a position. An op tends to ask this twice.
function Siblings:rank_of(position)
  if position ~= self.ranked then
    self.ranked = position
    self.rank = call('ZLEXCOUNT', ORDER, '[' .. self.prefix, '(' .. self.prefix .. spell(position))
  end
  return self.rank
end

-- How many stored members, removed ones, and added ones come before a position.
function Siblings:count_before(position)
  local stored = self.stored == 0 and 0 or self:rank_of(position)
  return stored,
    self:gone_before(stored),
    self.added:count_while(function(added)
      return added[2] < position
    end)
end

function Siblings:index_of(position)
  local stored, gone, added = self:count_before(position)
  return stored - gone + added
end

-- The id and the position at an index, or nil past either end.
function Siblings:at(index)
  if index < 0 or index >= self:size() then return nil end
  local function index_of_added(added, number)
    return added[3] - self:gone_before(added[3]) + number - 1
  end
  local passed = self.added:count_while(function(...)
    return index_of_added(...) <= index
  end)
  local last = self.added:get(passed)
  if last and index_of_added(last, passed) == index then return last[1], last[2] end
  local rank = index - passed
  rank = rank
    + self.gone:count_while(function(gone, number)
      return gone - (number - 1) <= rank
    end)
  self.first = self.first or call('ZLEXCOUNT', ORDER, '-', '(' .. self.prefix)
  return parse(call('ZRANGE', ORDER, self.first + rank, self.first + rank)[1])
end

-- Returns its index.
function Siblings:add(id, position)
  local stored, gone, added = self:count_before(position)
  self.added:insert(added + 1, { id, position, stored })
  return stored - gone + added
end

-- For filling an empty list in order.
function Siblings:append(id, position)
  self.added:insert(self.added.size + 1, { id, position, 0 })
end

function Siblings:added_ids()
  local ids = {}
  for number = 1, self.added.size do
    ids[number] = self.added:get(number)[1]
  end
  return ids
end

-- Returns the index that it had.
function Siblings:remove(position)
  local stored, gone, added = self:count_before(position)
  local following = self.added:get(added + 1)
  if following and following[2] == position then
    self.added:remove(added + 1)
  else
    self.gone:insert(gone + 1, stored)
  end
  return stored - gone + added
end

return Siblings
