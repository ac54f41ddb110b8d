local support = require "spec.support"

local SKIPPED = 77
local library_file = package.searchpath("gpulua", package.cpath)

describe("a tensor goes through a script and back, at the same address,", function()
  for _, library in ipairs {"numpy", "torch", "cupy"} do
    it("with " .. library, function()
      if library ~= "numpy" and not support.real_gpu then return pending "needs a GPU" end
      for _, python in ipairs {"python3", "/usr/bin/python3"} do
        local result = support.execute {python, "spec/hosts/dlpack.py", library_file, library}
        if result.status ~= SKIPPED and result.status ~= 127 then
          assert.are.equal(0, result.status, result.err)
          return support.contains(result.out, "came back at the same address")
        end
      end
      pending("no Python with " .. library .. " was found")
    end)
  end
end)
