local support = require "spec.support"

local BUSY = [[
  local gpu = require "gpulua"
  kept = gpu.range(1, 20000):eval()
  recipe, view = kept:scan(), kept:reverse()
  local out = gpu.zeros(#kept, "i64")
  for _ = 1, 5 do kept:scan {out = out} end
]]

describe("with live arrays and queued work, a process ends cleanly", function()
  -- A real GPU takes most of a second to start.
  local rounds = support.scale {cpu = 50, gpu = 10, emulator = 20, quick = 2}

  for _, ending in ipairs {"return", "os.exit(0)", "os.exit(0, true)"} do
    it("at " .. ending, function()
      for round = 1, rounds do
        local host = round % 2 == 0 and "lua5.4" or support.program
        local result = support.execute {host, "-e", BUSY .. ending, env = {LUA_CPATH_5_4 = package.cpath}}
        assert.are.same({status = 0, out = "", err = ""}, result, host)
      end
    end)
  end

  local on_emulator = support.on_emulator
  on_emulator("while a compile in the background is held up, which then serves the next run", function()
    local gate = support.file("gate", "scan.cuh")
    local env = {GPULUA_TIER = "auto", GPULUA_CACHE_DIR = support.folder(), EMULATOR_NVRTC_GATE = gate}
    local SCAN = "x = gpu.array({1, 2, 3}) function scan() return x:scan():eval() end "
    local ASK = [[repeat scan() until os.execute "ls -l /proc/$PPID/fd | grep -q gpulua-kernel" ]]
    for _, ending in ipairs {"return", "os.exit(0)", "os.exit(0, true)"} do
      assert.are.same({status = 0, out = "", err = ""}, support.run {"-e", SCAN .. ASK .. ending, env = env})
    end
    os.remove(gate)
    -- The servers have the folder among their arguments.
    local RUNS = "grep -qsaE 'gpulua-compile[r].*'\"$0\" /proc/[0-9]*/cmdline"
    assert.are.equal(0, support.execute {"sh", "-c", "while " .. RUNS .. "; do sleep 0.05; done",
                                         env.GPULUA_CACHE_DIR}.status)
    assert.are.equal("0\n", support.output {"-e", SCAN .. "scan() print(gpu.stats().interpreted)", env = env})
  end)

  it("when a finalizer uses an array as the state closes", function()
    assert.are.equal("done\n", support.output {"-e", [[
      guard = setmetatable({}, {__gc = function(self) pcall(gpu.sum, self.x) print "done" end})
      guard.x = gpu.range(1, 10):eval()]]})
  end)
end)
