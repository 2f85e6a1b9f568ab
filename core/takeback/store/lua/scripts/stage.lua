-- Write one chunk of a large first tree under keys of its own, where nobody reads it. The `create`
-- of `app.lua` renames them into place. They expire if their writer dies before that.
--
-- rows    id, parent, height and lines of each component, in document order
-- first   how many components came before these
-- Without rows, the keys are deleted.
local positions = require('tree/positions')
local properties = require('tree/properties')
local stored = require('tree/stored')
local structure = require('tree/structure')

local LIFETIME = 10 * 60 * 1000

return function()
  local rows = request.rows or NONE
  for i = 1, #rows / 4 do
    local id, parent, height, text = unpack(rows, 4 * i - 3, 4 * i)
    local slot, lines = structure.split_slot(text)
    properties.create(id, lines)
    stored.put(id, parent, slot, positions.nth(parent == '' and 0 or request.first + i), height)
  end
  stored.flush()
  for _, name in ipairs(stored.KEY_NAMES) do
    if request.rows then
      call('PEXPIRE', PREFIX .. name, LIFETIME)
    else
      call('UNLINK', PREFIX .. name)
    end
  end
  return { staged = #rows / 4 }
end
