-- Run by startup.lua as: first_use.lua WORK INPUT.npy START RESULT.npy
-- Prints the seconds of this process's first kernel, with the device started and the input on it.
package.path = (arg[0]:match("^(.*/)") or "./") .. "?.lua;" .. package.path
local gpu = require "gpulua"
local case = require("cases")[arg[1]]

local x = gpu.load(arg[2]):eval():slice(tonumber(arg[3]))
gpu.sync()
assert(gpu.stats().compiles == 0, "a kernel was compiled before the clock started")
local seconds, result = gpu.time(case.run, x)
assert(gpu.stats().cache_hits == 0, "the kernel came from a cache")
gpu.save(arg[4], result)
print(seconds)
