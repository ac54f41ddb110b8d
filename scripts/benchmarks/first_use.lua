-- Run by startup.lua as: first_use.lua WORK INPUT.npy START RESULT.npy
-- Prints the seconds of this process's first pass, with the device started and the input on it.
package.path = (arg[0]:match("^(.*/)") or "./") .. "?.lua;" .. package.path
local gpu = require "gpulua"
local case = require("cases")[arg[1]]

local x = gpu.load(arg[2]):eval():slice(tonumber(arg[3]))
gpu.sync()
assert(gpu.stats().passes == 0, "a pass ran before the clock started")
local seconds, result = gpu.time(case.run, x)
gpu.await_compiles() -- or it would run on beside the next sample
gpu.save(arg[4], result)
print(seconds)
