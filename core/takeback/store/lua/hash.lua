-- A Redis hash behind a cache that lasts for one call. Changes wait in the cache until `flush`, so
-- a refusal or a dry run writes nothing. A field that does not exist is false.

local Hash = {}
Hash.__index = Hash

local app_hashes = {}
on_call(function()
  for i = 1, #app_hashes do
    app_hashes[i].values, app_hashes[i].earlier = {}, false
  end
end)

-- Without a `key`, the hash holds only what is `known`.
function Hash.new(key, known)
  return setmetatable({ key = key, values = known or {}, earlier = false }, Hash)
end

-- One of the app's hashes. Its cache is empty at the start of each call.
function Hash.of_app(name)
  local hash = Hash.new()
  on_app(function()
    hash.key = PREFIX .. name
  end)
  app_hashes[#app_hashes + 1] = hash
  return hash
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
  local values, missing, count = self.values, { false, false, false, false }, 0
  for i = 1, self.key and #fields or 0 do
    local field = fields[i]
    if values[field] == nil then
      count = count + 1
      missing[count], values[field] = field, false -- so that a repeated field is read once
    end
  end
  for skipped = 0, count - 1, BATCH do
    local last = skipped + BATCH < count and skipped + BATCH or count
    local found = call('HMGET', self.key, unpack(missing, skipped + 1, last))
    for i = 1, #found do
      if found[i] then values[missing[skipped + i]] = found[i] end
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
