-- The part of Redis's cmsgpack that the scripts use, for fakeredis, which has none: strings,
-- integers, booleans, lists and maps. Only `memory://` loads it.

local cmsgpack = {}
do
  local function big_endian(number, size)
    local bytes = {}
    for i = size, 1, -1 do
      bytes[i], number = string.char(number % 256), math.floor(number / 256)
    end
    return table.concat(bytes)
  end

  local function write(value, out)
    local kind = type(value)
    if kind == 'string' then
      out[#out + 1] = '\219' .. big_endian(#value, 4) .. value
    elseif kind == 'number' then
      out[#out + 1] = '\207' .. big_endian(value, 8)
    elseif kind ~= 'table' then
      out[#out + 1] = value == nil and '\192' or value and '\195' or '\194'
    else
      local count = 0
      for _ in pairs(value) do
        count = count + 1
      end
      if count == #value then
        out[#out + 1] = '\221' .. big_endian(count, 4)
        for i = 1, count do
          write(value[i], out)
        end
      else
        out[#out + 1] = '\223' .. big_endian(count, 4)
        for key, item in pairs(value) do
          write(key, out)
          write(item, out)
        end
      end
    end
  end

  -- For each tag: what follows, and in how many bytes its length or value is given.
  local SIZED = {
    [0xcc] = { 'integer', 1 },
    [0xcd] = { 'integer', 2 },
    [0xce] = { 'integer', 4 },
    [0xcf] = { 'integer', 8 },
    [0xd9] = { 'string', 1 },
    [0xda] = { 'string', 2 },
    [0xdb] = { 'string', 4 },
    [0xdc] = { 'list', 2 },
    [0xdd] = { 'list', 4 },
    [0xde] = { 'map', 2 },
    [0xdf] = { 'map', 4 },
  }

  local function read(text, at)
    local tag, kind, size = string.byte(text, at), nil, 0
    at = at + 1
    if tag < 0x80 then
      return tag, at
    elseif tag < 0x90 then
      kind, size = 'map', tag - 0x80
    elseif tag < 0xa0 then
      kind, size = 'list', tag - 0x90
    elseif tag < 0xc0 then
      kind, size = 'string', tag - 0xa0
    elseif tag == 0xc0 then
      return nil, at
    elseif tag <= 0xc3 then
      return tag == 0xc3, at
    else
      kind = SIZED[tag][1]
      for _ = 1, SIZED[tag][2] do
        size, at = size * 256 + string.byte(text, at), at + 1
      end
    end
    if kind == 'integer' then return size, at end
    if kind == 'string' then return string.sub(text, at, at + size - 1), at + size end
    local items = {}
    for i = 1, size do
      local key = i
      if kind == 'map' then
        key, at = read(text, at)
      end
      items[key], at = read(text, at)
    end
    return items, at
  end

  function cmsgpack.pack(...)
    local out = {}
    for i = 1, select('#', ...) do
      write((select(i, ...)), out)
    end
    return table.concat(out)
  end

  function cmsgpack.unpack(text)
    local values, count, at = {}, 0, 1
    while at <= #text do
      count = count + 1
      values[count], at = read(text, at)
    end
    return unpack(values, 1, count)
  end

  function cmsgpack.unpack_one(text, offset)
    local value, at = read(text, offset + 1)
    return at > #text and -1 or at - 1, value
  end
end
