-- A box blur of any radius in the same time: a summed-area table gives each box's total from its four corners.
local gpu = require "gpulua"

local height, width, radius = 60, 90, 4
local image = gpu.random({height, width}, {seed = 1, min = 0, max = 255, dtype = "u8"}):eval()

-- Sums along an axis, of the elements within the radius: the difference of two running totals.
---@param totals gpulua.Array
---@param axis integer
---@return gpulua.Array
local function within_radius(totals, axis)
  local place = gpu.range(1, totals.shape[axis])
  return totals:gather(place + radius, {axis = axis, bounds = "clamp"})
       - totals:gather(place - radius - 1, {axis = axis, bounds = "skip"})
end

---@param x gpulua.Array
---@return gpulua.Array
local function box_totals(x)
  local summed_area = x:scan {axis = 1}:scan {axis = 2}:eval()
  return within_radius(within_radius(summed_area, 1), 2)
end

-- Boxes at the edges hold fewer pixels.
local blurred = (box_totals(image) // box_totals(gpu.full({height, width}, 1))):cast "u8"

local pixels, result = image:totable(), blurred:totable()
for y = 1, height do
  for x = 1, width do
    local total, count = 0, 0
    for v = math.max(y - radius, 1), math.min(y + radius, height) do
      for u = math.max(x - radius, 1), math.min(x + radius, width) do
        total, count = total + pixels[(v - 1) * width + u], count + 1
      end
    end
    assert(result[(y - 1) * width + x] == total // count)
  end
end
print(("the deviation falls from %.1f to %.1f, and plain loops give every pixel"):format(image:std(), blurred:std()))
