-- A list that is cheap to change at either end. Taking back a long run of ops fills a list from the
-- front, and with a plain table that would cost the square of its length.

local Sequence = {}
Sequence.__index = Sequence

-- Item number n is `items[before + n]`.
function Sequence.new()
  return setmetatable({ items = {}, before = 0, size = 0 }, Sequence)
end

function Sequence:get(number)
  return self.items[self.before + number]
end

function Sequence:insert(number, item)
  local items, before, size = self.items, self.before, self.size
  if number > size / 2 then
    for i = before + size, before + number, -1 do
      items[i + 1] = items[i]
    end
  else
    for i = before + 1, before + number - 1 do
      items[i - 1] = items[i]
    end
    self.before = before - 1
  end
  items[self.before + number], self.size = item, size + 1
end

function Sequence:remove(number)
  local items, before, size = self.items, self.before, self.size
  if number > size / 2 then
    for i = before + number, before + size do
      items[i] = items[i + 1]
    end
  else
    for i = before + number, before + 1, -1 do
      items[i] = items[i - 1]
    end
    self.before = before + 1
  end
  self.size = size - 1
end

-- How many items, from the first on, satisfy `holds(item, number)`. Runs of ops work at the ends.
function Sequence:count_while(holds)
  local items, before, size = self.items, self.before, self.size
  if size == 0 or not holds(items[before + 1], 1) then return 0 end
  if holds(items[before + size], size) then return size end
  return count_while(size, function(number)
    return holds(items[before + number], number)
  end)
end

return Sequence
