-- The steps that random pipelines are made of. Each takes a pipeline, and makes only calls that are valid and, but
-- for those that compare the tiers, exact.
local data = require "spec.support.data"
local dates = require "spec.support.steps.dates"
local events = require "spec.support.steps.events"
local frames = require "spec.support.steps.frames"
local maps = require "spec.support.steps.maps"
local operands = require "spec.support.steps.operands"
local pipeline = require "spec.support.pipeline"
local recipes = require "spec.support.steps.recipes"
local support = require "spec.support"
local text = require "spec.support.steps.text"
local tiers = require "spec.support.steps.tiers"
local writes = require "spec.support.steps.writes"

local steps = {reduce = events.reduce}

-- Whether the next step is on text. A program that has text goes on with it more often.
local function on_text(p) return p:random(#p.texts > 0 and 2 or 12) == 1 end

local function on_dates(p) return p:random(#p.dates > 0 and 2 or 12) == 1 end

local function on_maps(p) return p:random(p.map and 2 or 12) == 1 end

-- Adds a variable that is not yet evaluated.
function steps.recipe(p)
  return p:keep(p:pick(on_text(p) and text.recipes or on_dates(p) and dates.recipes or recipes)(p))
end

-- Steps that check their results themselves, or set them aside.
local queries = {tiers.step, frames.step}
for _, subject in ipairs {"axes", "groups", "halves", "joins", "order", "statistics", "tables", "totals", "windows"} do
  for _, step in ipairs(require("spec.support.steps." .. subject)) do queries[#queries + 1] = step end
end

local function event(p) p:pick(on_maps(p) and maps or p:maybe(queries) or events.all)(p) end

-- Overwrites a variable, which earlier recipes may still read, other views may overlap, and the host may have cached.
local function write(p)
  local target = on_text(p) and text.any(p) or on_dates(p) and dates.any(p) or operands.target(p)
  local watched = p:random(4) == 1
  if watched then events.read_element(p, target) end
  p:pick(target.memory.words and text.writes or target.memory.dates and dates.writes or writes)(p, target)
  if watched then events.read_element(p, target) end
end

-- A whole script: rounds of a recipe, an event and a write, on changing streams, and then all is read.
function steps.script(p, rounds)
  for _ = 1, rounds do
    for _, step in ipairs {steps.recipe, event, write} do p:on_any_stream(step) end
  end
  p:on_any_stream(p.verify_all)
end

-- Declares, through `it`, a test of `program` for each seed. Seeds take the groups of lengths in turn, and more than
-- one if they are few; the CPU, which compiles nothing, goes on with the last length of each group, and then with many
-- more seeds at short lengths. SPEC_SEEDS sets their number.
function steps.for_each_seed(it, first_seed, program)
  local all = data.length_groups
  local count = tonumber(os.getenv "SPEC_SEEDS" or "") or
                support.scale {cpu = 400, gpu = #all, emulator = 12, quick = 2}
  for i = 0, count - 1 do
    local lengths = {table.unpack(all[i % (i < 2 * #all and #all or math.min(#all, 9)) + 1])}
    if i >= #all and i < 2 * #all then lengths = {lengths[#lengths]} end
    for k = i + 1 + count, #all, count do table.move(all[k], 1, #all[k], #lengths + 1, lengths) end
    it(("seed %d at lengths %s"):format(first_seed + i, table.concat(lengths, ", ")), function()
      for _, length in ipairs(lengths) do pipeline(first_seed + i, length, program) end
    end)
  end
end

return steps
