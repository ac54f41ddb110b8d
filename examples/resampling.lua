-- One step of a particle filter: weigh guesses by a measurement, then draw a new set in proportion to the weights.
local gpu = require "gpulua"

local n, measured, noise = 4000, 1.5, 0.5
local particles = 2 * gpu.random(n, {seed = 1, normal = true})
local weight = (-0.5 * ((particles - measured) / noise) ^ 2):exp()

-- Systematic resampling lays n evenly spaced marks along the running total; each picks the particle it lands on.
-- Rounding can make a parallel float sum step down, so its running maximum is what is searched.
local total = weight:scan():scan "max"
local offset = gpu.random(1, {seed = 2})[1]
local parent = total:search((gpu.range(1, n) - offset) / n * total[n])
local resampled = particles:gather(parent)

local estimate = (particles * weight):sum() / total[n]
print(("weighted mean %.3f, mean after resampling %.3f"):format(estimate, resampled:mean()))
print(("%d of %d particles survive"):format(#parent:runs(), n))

return {particles = particles, weight = weight, offset = offset, parent = parent, resampled = resampled}
