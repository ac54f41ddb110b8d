-- One frame of particles that push each other apart in a unit box. Edit it while the host runs.
local gpu = require "gpulua"
local x, y, vx, vy, crowd, cells = ...
gpu.device(x.device)

local DT, PUSH, GRAVITY, DRAG = 0.001, 20, 0.3, 0.999
local radius, last = 1 / cells, cells - 1

---@param place number
---@param speed number
---@return number, number # those of the next frame, after any bounce
local function move(place, speed)
  place = place + speed * DT
  if place < 0 or place > 1 then return math.min(math.max(place, 0), 1), -speed end
  return place, speed
end

---@param place number
---@return integer # from 0
local function line_of(place) return math.min(math.floor(place * cells), last) end

return gpu.record(function()
  gpu.map(move, x, vx, {out = {x, vx}})
  gpu.map(move, y, vy, {out = {y, vy}})

  -- The grid: the particles in the order of their cells, and where each cell starts among them.
  local cell = gpu.map(function(a, b) return line_of(b) * cells + line_of(a) end, x, y, {dtype = "i32"})
  local order = cell:argsort()
  local starts = cell:gather(order):search(gpu.range(0, cells * cells)):eval()
  local xs, ys = x:gather(order):eval(), y:gather(order):eval()

  -- The neighbours lie in three runs of up to three cells.
  gpu.map(function(a, b, u, v)
    local column, count = line_of(a), 0
    for row = math.max(line_of(b) - 1, 0), math.min(line_of(b) + 1, last) do
      local from, to = row * cells + math.max(column - 1, 0), row * cells + math.min(column + 1, last)
      for k = starts[from + 1], starts[to + 2] - 1 do
        local dx, dy = a - xs[k], b - ys[k]
        local distance = math.sqrt(dx * dx + dy * dy)
        if distance < radius then
          local push = PUSH * DT * (1 - distance / radius) / (distance + 1e-6)
          u, v, count = u + dx * push, v + dy * push, count + 1
        end
      end
    end
    return u * DRAG, v * DRAG - GRAVITY * DT, count
  end, x, y, vx, vy, {out = {vx, vy, crowd}})
end)
