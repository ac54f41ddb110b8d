-- Whole jobs on the public data: scripts that check their own results. They lie in JOBS.
local support = require "spec.support"

local folder = os.getenv "JOBS" ~= "" and os.getenv "JOBS"
local listing = folder and support.execute {"ls", "--", folder}

describe("the job", function()
  support.remove_temporaries()
  if not listing then return pending "scripts are missing (JOBS is not set)" end

  it("folder holds scripts", function() support.contains(listing.out, ".lua\n") end)

  for name in listing.out:gmatch "([^\n]+%.lua)\n" do
    it(name .. " passes its own checks", function()
      assert.matches("%S", support.output {"--device", support.device, folder .. "/" .. name})
    end)
  end
end)
