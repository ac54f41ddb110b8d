-- The Mandelbrot set. Each point goes round its own number of times, and a row and a column broadcast to the picture.
local gpu = require "gpulua"

local height, width, most = 120, 140, 500

---@param a number
---@param b number
---@return integer # the rounds that a + bi takes to escape
local function escape(a, b)
  local x, y, rounds = 0.0, 0.0, 0
  while rounds < most and x * x + y * y <= 4 do
    x, y, rounds = x * x - y * y + a, 2 * x * y + b, rounds + 1
  end
  return rounds
end

local real = gpu.range(0, width - 1) / (width - 1) * 2.8 - 2.1
local imaginary = (gpu.range(0, height - 1) / (height - 1) * 2.4 - 1.2):reshape {height, 1}
local rounds = gpu.map(escape, real, imaginary):eval()
rounds:log():plot {style = "image", title = "The logarithm of the rounds"}

-- The function is plain Lua, and so is its own check.
local a, b = real:totable(), imaginary:totable()
for at, count in ipairs(rounds:totable()) do
  assert(count == escape(a[(at - 1) % width + 1], b[(at - 1) // width + 1]))
end
print(("%d of %d points stay"):format(rounds:eq(most):sum(), #rounds))
