local pipeline = require "spec.support.pipeline"
local support = require "spec.support"
local tiers = require "spec.support.steps.tiers"

-- Each spans several tiles, and ends within one. The longest has more than one level in a scan's tree, and on a GPU
-- takes the kernels of long scans and long reductions.
local LENGTHS = support.scale {cpu = {5003, 20011, 200003}, gpu = {20011, 200003, 4000037, 17000023}}

describe("interpreted and compiled passes give the same bits for", function()
  local on_cuda = support.on_cuda
  for s, subject in ipairs(tiers.subjects) do
    on_cuda(subject.name, function()
      for k, ending in ipairs(subject) do
        pipeline(200000 + 10 * s + k, 0, function(p)
          -- Segments would hide how far tiles are combined.
          local whole = {length = LENGTHS[#LENGTHS], segments = "", after = "", reducing = ""}
          tiers.compare(p, ending, k == 1 and whole or {length = p:pick(LENGTHS)})
        end)
      end
    end)
  end
end)
