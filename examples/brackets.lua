-- Finds the partner of every bracket in a text, with no stack, and those that are closed by the wrong kind.
local gpu = require "gpulua"

---@param depth integer
---@return string
local function expression(depth)
  if depth == 0 then return "x" end
  local shape = ({"f(%s, %s)", "[%s; %s]", "%s + {%s}"})[math.random(3)]
  return shape:format(expression(depth - 1), expression(math.random(depth // 2, depth - 1)))
end
math.randomseed(1)
local source = expression(14) .. " * (y]"

local bytes = gpu.frombytes(source, "u8")
local opens, closes = bytes:lookup {("([{"):byte(1, 3)}, bytes:lookup {(")]}"):byte(1, 3)}
local depth = (opens:sign() - closes:sign()):scan()
assert(depth:min() >= 0 and depth[#depth] == 0, "the brackets do not balance")

-- A pair shares a level, and within a level opening and closing brackets alternate. So after a stable sort by level,
-- partners stand side by side.
local at = (opens + closes):gt(0):find()
local paired = at:gather((depth + closes:sign()):gather(at):argsort())
local left, right = paired:slice(1, -1, 2), paired:slice(2, -1, 2)
local partner = left:scatter(right, right:scatter(left, #bytes))
local wrong = right:select(opens:gather(left):ne(closes:gather(right)))

print(("%d pairs in %d bytes, nested %d deep"):format(#left, #bytes, depth:max()))
for _, i in ipairs(wrong) do print(("byte %d closes the wrong kind: %s"):format(i, source:sub(partner[i], i))) end

return {source = source, partner = partner, wrong = wrong}
