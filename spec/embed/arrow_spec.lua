local python = require "spec.support.python"
local support = require "spec.support"

local SKIPPED = 77

describe("Arrow's record batches", function()
  it("go from pyarrow through scripts and back", function()
    local result = support.execute {python.program or "python3", "spec/hosts/record_batches.py",
                                    package.searchpath("gpulua", package.cpath), support.device,
                                    env = {GPULUA_TIER = "interpreted"}} -- which saves a hundred compiles
    if result.status == SKIPPED or result.status == 127 then return pending(python.missing) end
    assert.are.equal(0, result.status, result.err)
    support.contains(result.out, "every type came back")
  end)
end)
