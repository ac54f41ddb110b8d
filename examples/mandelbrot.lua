-- The Mandelbrot set. Each point goes round its own number of times, and a row and a column broadcast to the picture.
local gpu = require "gpulua"

local height, width, most = 25, 78, 500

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

local SHADES = " .:-=+*#%@"
local shade = (rounds:log() / math.log(most) * (#SHADES - 1) + 1):round():cast "i32"
for row = 1, height do
  local line = {}
  for column = 1, width do
    local at = (row - 1) * width + column
    -- The function is plain Lua, and so is its own check.
    assert(rounds[at] == escape(real[column], imaginary[row]))
    line[column] = SHADES:sub(shade[at], shade[at])
  end
  print(table.concat(line))
end
print(("%d of %d points stay"):format(rounds:eq(most):sum(), #rounds))
