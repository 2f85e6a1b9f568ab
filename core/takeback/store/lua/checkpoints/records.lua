-- An app's checkpoints by name. `checkpoints/saving.lua` explains what they are made of.
--
-- checkpoints       hash: name → its number, revision, time, writer and root's id, packed
-- checkpoint-order  sorted set: names by number
-- copy-props, copy-links   of a hosted tree: how it was at the last checkpoint. They stand in for
--                   the hashes that a tree in Redis has
local records = {}

function records.find(name)
  local packed = call('HGET', PREFIX .. 'checkpoints', name)
  return packed and { decode(packed) }
end

function records.newest_name()
  return call('ZREVRANGE', PREFIX .. 'checkpoint-order', '0', '0')[1]
end

-- With the newest names, among which the caller looks for a similar one.
function records.not_found(name)
  return {
    reason = 'checkpoint-not-found',
    name = name,
    names = call('ZREVRANGE', PREFIX .. 'checkpoint-order', '0', '49'),
  }
end

function records.hash_key(name)
  return PREFIX .. (app.hosted and 'copy-' or '') .. name
end

return records
