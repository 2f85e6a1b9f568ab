-- A Redis hash behind a cache that lasts for one call. Changes wait in the cache until `flush`, so
-- a refusal or a dry run writes nothing. A field that does not exist is false.

local Hash = {}
Hash.__index = Hash

-- Without a `key`, the hash holds only what is `known`.
function Hash.new(key, known)
  return setmetatable({ key = key, values = known or {}, earlier = false }, Hash)
end

function Hash:get(field)
  local value = self.values[field]
  if value == nil then
    value = self.key and call('HGET', self.key, field) or false
    self.values[field] = value
  end
  return value
end

-- Read many fields at once. Returns the cache.
function Hash:load(fields)
  local values, missing, count = self.values, nil, 0
  for i = 1, self.key and #fields or 0 do
    if values[fields[i]] == nil then
      missing, count = missing or { false, false, false, false }, count + 1
      missing[count], values[fields[i]] = fields[i], false -- so that a repeated field is read once
    end
  end
  for first = 1, count, BATCH do
    local found =
      call('HMGET', self.key, unpack(missing, first, math.min(first + BATCH - 1, count)))
    for i = 1, #found do
      values[missing[first + i - 1]] = found[i]
    end
  end
  return values
end

-- `earlier` keeps what each changed field held. One that was never read counts as new.
function Hash:put(field, value)
  local earlier = self.earlier
  if not earlier then
    self.earlier = { [field] = self.values[field] or false }
  elseif earlier[field] == nil then
    earlier[field] = self.values[field] or false
  end
  self.values[field] = value
end

function Hash:changes()
  local changes = {}
  for field in pairs(self.earlier or NONE) do
    changes[field] = self.values[field]
  end
  return changes
end

function Hash:flush()
  if not self.earlier then return end
  local values, written, count, deleted = self.values, { false, false }, 0, nil
  for field in pairs(self.earlier) do
    if values[field] then
      written[count + 1], written[count + 2], count = field, values[field], count + 2
    else
      deleted = deleted or {}
      deleted[#deleted + 1] = field
    end
  end
  if count > 0 then call_batched('HSET', self.key, written) end
  if deleted then call_batched('HDEL', self.key, deleted) end
end

-- Look at `count` random fields, and delete the stale ones. A hash that gets this whenever it
-- grows stays within a small multiple of its live fields, and needs no index by age.
function Hash.thin_out(key, count, is_stale)
  local sample = call('HRANDFIELD', key, math.min(count, BATCH), 'WITHVALUES') or NONE
  for i = 1, #sample, 2 do
    if is_stale(sample[i + 1]) then call('HDEL', key, sample[i]) end
  end
end

return Hash
