-- Positions among siblings. A position never changes while its component stays in its list, and
-- no two are alike. So a component that was taken out can come back to its old place, whatever
-- has come or gone meanwhile.
--
-- A position is one or more levels of 16 digits, compared as text. Its last level tells which op
-- made it, and rises with time.

local positions = {}

local LEVEL, MIDDLE, STEP, LIMIT = 16, 2 ^ 51, 2 ^ 24, 2 ^ 52

local function level(number)
  return string.format('%016d', number)
end

-- A rising number for each op of each revision.
function positions.serial(revision, op_number)
  return revision * 2 ^ 17 + op_number
end

-- For the children of a new component, where nothing has ever been.
function positions.nth(number)
  return level(MIDDLE + number * STEP)
end

-- `low` and `high` are the neighbours' positions, or nil. A run of inserts at one place takes small
-- steps instead of halving the gap, so that positions stay short.
function positions.between(low, high, serial)
  local prefix, at = '', 1
  while true do
    local below = low and tonumber(sub(low, at, at + LEVEL - 1))
    local above = high and tonumber(sub(high, at, at + LEVEL - 1))
    local half = math.floor(((above or LIMIT) - (below or 0)) / 2)
    if half > 0 then
      local step = below and above and half or math.min(half, STEP)
      local chosen = below and below + step or above and above - step or MIDDLE
      return prefix .. level(chosen) .. level(serial)
    end
    if above ~= (below or 0) then high = nil end
    prefix, at = prefix .. level(below or 0), at + LEVEL
  end
end

-- After `last`, and after every position that its list has ever had.
function positions.after(last, serial)
  local position = level(LIMIT - 1) .. level(serial)
  return (not last or last < position) and position or positions.between(last, nil, serial)
end

function positions.before(first, serial)
  local position = level(0) .. level(LIMIT - serial)
  return (not first or position < first) and position or positions.between(nil, first, serial)
end

return positions
