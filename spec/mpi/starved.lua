-- Run by every rank, in spec_host. The last rank runs out of memory at one point after another of each call. All ranks
-- must then raise, or none, and the next call must work.
local gpu, mpi = require "gpulua", require "gpulua.mpi"
local starve, is_last = rawget(_G, "host").starve, mpi.rank == mpi.size - 1

local N = 2000
local x = gpu.range(mpi.rank * N + 1, mpi.rank * N + N):eval()
local map, keys, words = (mpi.size * N + 1 - x):eval(), (x // 700):eval(), gpu.array {"ant", "bee"}
local target = x:copy():eval()

local CALLS = {
  scan = function() return mpi.scan(x, {runs = keys}) end,
  diff = function() return mpi.diff(x, {lag = 3, carry = {}}) end,
  reduce = function() return mpi.reduce(x, {every = 1500}) end,
  gather = function() return mpi.gather(words, {2 * mpi.size, 1}) end,
  scatter = function() return mpi.scatter(x, map, target, {op = "max"}) end,
  load = function() return mpi.load(os.getenv "SAMPLE") end,
}

-- Each runs a call with that much to spare. Lua needs a little even to begin one.
local SHORTAGES = {
  {first = 8, run = starve},
  {first = 1, run = function(spare, call)
    gpu.pool.trim()
    gpu.pool.configure {limit_bytes = gpu.pool.stats().live_bytes + spare * 256}
    local ok, outcome = pcall(call)
    gpu.pool.configure {limit_bytes = math.maxinteger}
    return ok, outcome
  end},
}

local growth, failures = os.getenv "SPEC_FULL" == "1" and 1 or 1.5, 0
for _, name in ipairs {"scan", "diff", "reduce", "gather", "scatter", "load"} do
  local expected = CALLS[name]():copy():eval()
  for kind, shortage in ipairs(SHORTAGES) do
    local spare = shortage.first
    repeat
      target:assign(x)
      collectgarbage()
      local ok, outcome
      if is_last then ok, outcome = shortage.run(spare, CALLS[name]) else ok, outcome = pcall(CALLS[name]) end
      local context = ("%s, shortage %d, %d to spare: %s"):format(name, kind, spare, outcome)
      assert(mpi.reduce {ok} % mpi.size == 0, "the ranks disagree: " .. context)
      assert(ok and outcome:equals(expected) or outcome:find "memory" or outcome:find "stack overflow", context)
      assert(ok or kind == 1 or target:equals(x), "the target has changed: " .. context)
      spare, failures = math.floor(spare * growth) + 1, failures + (ok and 0 or 1)
    until ok
  end
end
if mpi.rank == 0 then print(failures) end
