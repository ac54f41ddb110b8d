-- spec_failing spec/failing/sweep.lua SCENARIO RESOURCE FOLDER [TRIALS]
-- Fails each chance of the scenario in turn, once and from then on, or a seeded sample of them. Prints each fault.
local name, resource, folder, sample = ...

local function trial(first, last)
  return failing.apart("spec/failing/trial.lua", name, folder, resource, first, last)
end

local function holdings()
  local ok, blocks = failing.apart("spec/failing/settle.lua", resource)
  assert(ok, blocks)
  local host, driver, skipped = failing.objects()
  -- Without its context, nothing can be given back to the driver.
  local stranded = (select(2, failing.progress()) or ""):find "^cuCtx.etCurrent"
  return {["live blocks"] = tonumber(blocks), ["host allocations"] = host,
          ["objects of the driver"] = not stranded and driver or nil, ["open files"] = failing.entries "/proc/self/fd"},
         skipped
end

-- Caches grow too, but not every time.
local held, skipped = {}, 0
local function leak(first, last)
  local grown
  for _ = 1, 6 do
    if grown then trial(first, last) end
    local before, skipped_before = held, skipped
    held, skipped = holdings()
    if skipped > skipped_before then return end
    grown = nil
    for what, count in pairs(held) do grown = count > (before[what] or count) and what or grown end
    if not grown then return end
  end
  return "a leak of " .. grown
end

local function is_discovery(call)
  return call == "cuInit" or call:find "^cuDriver" or call:find "^cuDevice" and not call:find "Ctx"
end

local function passes(expected, first, last)
  local ok, shown = trial(first, last)
  local call = select(2, failing.progress())
  -- The GPUs are looked for once in a process, so that failure lasts.
  if not ok and shown:find "is not available: CUDA failed" and call and is_discovery(call) then return true end
  local fault = not ok and shown or shown ~= expected and ("got %q, not %q"):format(shown, expected)
  fault = fault or leak(first, last)
  if fault then print(("%s, chance %d%s (%s): %s"):format(name, first, last > first and " on" or "", call, fault)) end
  return not fault
end

local function unharmed()
  local ok, shown = trial(0, 0)
  return assert(ok and shown, shown), (failing.progress())
end

-- What happens once in a process needs a new one each time.
local isolate, expected, chances = function(work) return work() end
if name == "starting" then
  local notes = os.tmpname()
  isolate = failing.fork
  assert(isolate(function() return io.open(notes, "w"):write(("return %q, %d"):format(unharmed())):close() end))
  expected, chances = dofile(notes)
  os.remove(notes)
else
  unharmed()
  holdings()
  expected, chances = unharmed()
  held, skipped = holdings()
end

-- A driver that fails for good takes the arrays with it, and leaves nothing to check.
-- Under signals without end, no call would return.
local plans = {}
for chance = 1, chances do
  plans[#plans + 1] = {chance, chance}
  if resource ~= "driver" and resource ~= "signal" then plans[#plans + 1] = {chance, math.maxinteger} end
end
local count, faults = math.min(tonumber(sample) or #plans, #plans), 0
math.randomseed(1)
for k = 1, count do
  local other = sample and math.random(k, #plans) or k
  plans[k], plans[other] = plans[other], plans[k]
  if not isolate(function() return passes(expected, table.unpack(plans[k])) end) then faults = faults + 1 end
end
return ("%d faults in %d of %d trials"):format(faults, count, #plans)
