local pipeline = require "spec.support.pipeline"
local support = require "spec.support"
local tiers = require "spec.support.steps.tiers"

-- Each spans several tiles, and ends within one. The longest take the kernels of long scans and long reductions.
local LENGTHS = support.scale {cpu = {20011}, emulator = {20011, 140003}, gpu = {20011, 140003, 4000037, 17000023}}

describe("interpreted and compiled passes give the same bits for", function()
  local on_cuda = support.cpu and pending or it
  for s, subject in ipairs(tiers.subjects) do
    on_cuda(subject.name, function()
      for k, ending in ipairs(subject) do
        pipeline(200000 + 10 * s + k, 0, function(p)
          tiers.compare(p, subject, p:pick(LENGTHS), ending)
        end)
      end
    end)
  end
end)
