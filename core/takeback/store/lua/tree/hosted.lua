-- The structure of a hosted tree, as far as its host has just read it into `request.facts`. The
-- functions are those of `tree/stored.lua`, so the same ops are checked by the same code.
--
-- A hosted tree knows only indexes, so its components' positions are kept beside it.
--
-- positions  hash: id → position
local Hash = require('hash')
local Siblings = require('tree/siblings')
local journal = require('journal/journal')
local positions = require('tree/positions')

local hosted = {}
local facts, kept, lists
on_call(function()
  if not (app and app.hosted) then return end
  facts, lists = request.facts, {}
  -- Earlier steps of the call have given positions that are not stored yet.
  kept = Hash.new(PREFIX .. 'positions', request.carried and request.carried.positions)
end)

function hosted.load() end

function hosted.parent_of(id)
  return facts.parents[id]
end

function hosted.height_of()
  return 0
end

function hosted.is_root(id)
  return id == facts.root
end

-- The most children whose kept positions are in order. A person has moved or added the others.
local function still_in_order(ids)
  local known, ends, previous = kept:load(ids), {}, {}
  for _, id in ipairs(ids) do
    if known[id] then
      local length = count_while(#ends, function(i)
        return known[ends[i]] < known[id]
      end)
      previous[id], ends[length + 1] = ends[length], id
    end
  end
  local in_order, id = {}, ends[#ends]
  while id do
    in_order[id], id = true, previous[id]
  end
  return in_order
end

function hosted.siblings(parent)
  if lists[parent] then return lists[parent] end
  local ids, list = facts.children[parent] or NONE, Siblings.empty()
  local in_order, next_known, low = still_in_order(ids), {}, nil
  for i = #ids, 1, -1 do
    next_known[i] = in_order[ids[i]] and kept:get(ids[i]) or next_known[i + 1]
  end
  for i, id in ipairs(ids) do
    if not in_order[id] then
      kept:put(id, positions.between(low, next_known[i], positions.serial(journal.next(), i)))
    end
    low = kept:get(id)
    list:append(id, low)
  end
  lists[parent] = list
  return list
end

function hosted.place_of(id)
  local parent = facts.parents[id]
  hosted.siblings(parent)
  return parent, '', kept:get(id) or positions.nth(0) -- nobody lists components without a parent
end

function hosted.children(id)
  return lists[id] and lists[id]:added_ids() or facts.children[id] or NONE
end

function hosted.put(id, parent, _, position)
  facts.parents[id] = parent
  kept:put(id, position)
end

function hosted.drop(id)
  facts.parents[id], facts.children[id], lists[id] = nil, nil, nil
  kept:put(id, false)
end

function hosted.changes()
  return kept:changes()
end

function hosted.flush()
  for id, position in pairs(request.carried and request.carried.positions or NONE) do
    kept:put(id, position)
  end
  kept:flush()
end

return hosted
