-- List entries that are not components, such as "->". `model/entries.py` explains them.
-- An entry's id is a prefix, a digest of its value, ':' and its parent's id.

local entries = {}
local START, HEAD_LENGTH = 'tb-entry:', 22

function entries.is_entry(id)
  return sub(id, 1, #START) == START
end

-- The id of the first entry of a parent that is this text.
function entries.id_of(parent, text)
  return START .. sub(redis.sha1hex('0:' .. text), 1, 12) .. ':' .. parent
end

-- The same entry, where `renamed` gives its parent another id.
function entries.following_parent(id, renamed)
  local parent = sub(id, HEAD_LENGTH + 1)
  return sub(id, 1, HEAD_LENGTH) .. (renamed[parent] or parent)
end

-- They are stored as components are, so an app counts them in order to leave them out.
function entries.count()
  return tonumber(call('HGET', META, 'entries') or 0)
end

function entries.add_to_count(more)
  if more ~= 0 and app then call('HSET', META, 'entries', entries.count() + more) end
end

return entries
