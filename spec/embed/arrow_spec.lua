local support = require "spec.support"

local SKIPPED = 77

describe("Arrow's record batches", function()
  it("go from pyarrow through scripts and back", function()
    local library_file, device = package.searchpath("gpulua", package.cpath), require("gpulua").device()
    for _, python in ipairs {os.getenv "SPEC_PYARROW_PYTHON" or "python3", "python3"} do
      local result = support.execute {python, "spec/hosts/record_batches.py", library_file, device,
                                      env = {GPULUA_TIER = "interpreted"}} -- which saves a hundred compiles
      if result.status ~= SKIPPED and result.status ~= 127 then
        assert.are.equal(0, result.status, result.err)
        return support.contains(result.out, "every type came back")
      end
    end
    pending "no Python with pyarrow was found"
  end)
end)
