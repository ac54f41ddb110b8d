-- Usage, from the repository root: gpulua spec/fuzz/scripts.lua FIRST LAST [NAME=NUMBER...]
-- Runs the random script of each seed against the oracle, prints those that fail, and then exits with status 1.
--   rounds   the most rounds of a recipe, an event and a write in a script (4)
--   long     one script in this many has arrays of several tiles and CPU blocks (300)
--   length   the length in every script instead, for the kernels that only long arrays get; at most 5,000,000, so that
--            sums of f32 stay exact
--   tiers    so many comparisons of the tiers, and nothing else, in each script. They need no oracle, so they are
--            longer, and `length` may be any
--   frames   so many functions that are recorded and replayed, and nothing else, in each script
--   seconds  no script starts after this time
local frames = require "spec.support.steps.frames"
local pipeline = require "spec.support.pipeline"
local steps = require "spec.support.steps"
local tiers = require "spec.support.steps.tiers"
local support = require "spec.support"
local gpu = support.gpu

local function usage()
  io.stderr:write "usage: gpulua spec/fuzz/scripts.lua FIRST LAST [rounds|long|length|tiers|frames|seconds=N]...\n"
  os.exit(2)
end

local function whole(word) return math.tointeger(tonumber(word or "")) or usage() end

local first, last = whole(arg[1]), whole(arg[2])
local settings = {rounds = 4, long = 300, length = 0, tiers = 0, frames = 0, seconds = math.huge}
for i = 3, #arg do
  local name, value = arg[i]:match "^(%l+)=(0*[1-9]%d*)$"
  if not settings[name] then usage() end
  settings[name] = whole(value)
end
local has_oracle = settings.tiers + settings.frames == 0
if last < first or settings.length > 5000000 and has_oracle then usage() end

-- The oracle's time goes with the length, so most are short. Half of them are next to a power of two.
local function length_of(seed)
  if settings.length > 0 then return settings.length end
  local bits = math.random(0, 6)
  if seed % 30 == 0 then bits = math.random(7, 11) end
  if seed % settings.long == 0 then bits = math.random(12, 16) end
  if settings.tiers > 0 then bits = math.random(6, support.real_gpu and 24 or 18) end
  return (1 << bits) + (math.random(2) == 1 and math.random(-1, 1) or math.random(1 << bits))
end

local started, count, failures = os.time(), 0, 0
for seed = first, last do
  if os.time() - started >= settings.seconds then break end
  math.randomseed(seed)
  local rounds, length = math.random(settings.rounds), length_of(seed)
  local ok, message = pcall(pipeline, seed, has_oracle and length or 0, function(p)
    if has_oracle then return steps.script(p, rounds) end
    for _ = 1, settings.frames do frames.step(p, math.max(length, 8)) end
    for _ = 1, settings.tiers do tiers.step(p, length) end
  end)
  count = count + 1
  if not ok then
    failures = failures + 1
    print(message)
    io.stdout:flush()
  end
end

support.collect()
gpu.sync()
local left = gpu.pool.stats().live_blocks
print(("%d scripts from seed %d on %s: %d failed, %d blocks left, %d kernels compiled"):format(
  count, first, support.device, failures, left, gpu.stats().compiles))
os.exit(failures == 0 and left == 0, true)
