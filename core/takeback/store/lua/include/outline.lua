-- Ops without their values: enough to word their labels.
--#include ops
--#include properties

local function outline(ops)
  for _, op in ipairs(ops) do
    local kind, data = op[KIND], op[DATA]
    if kind == 'bare' then
      op[3] = ''
    elseif kind == 'set' then
      for i = 1, #data, 3 do data[i + 1], data[i + 2] = '', '' end
    elseif kind ~= 'move' then
      op[DATA] = {data[1], 0, types_only(data[3])}
    end
    if kind ~= 'bare' then op[SEEN] = false end
  end
  return ops
end
