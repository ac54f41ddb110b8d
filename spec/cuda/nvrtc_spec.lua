local check = require "spec.support.check"
local support = require "spec.support"
local gpu = support.gpu

describe("a scan that ptxas 13.0 cannot compile for sm_90 at its best", function()
  local SCRIPT = [[
    local keys, values = gpu.array({1, 1, 2, 2, 2}, "u8"), gpu.array({5, 6, 7, 8, 9}, "u8")
    local function first_greatest(a1, b1, a2, b2)
      if a1 < a2 then return a2, b2 end
      return a1, b1
    end
    local zip = gpu.zip(keys, values)
    local ok = pcall(zip.scan, zip, first_greatest, {runs = keys, reverse = true, out = {keys, values}})]]

  it("gives its results", function()
    -- The source is not kept, since the check of kept sources allows the compiler no second try.
    local printed = support.output {"-e", SCRIPT .. " print(ok, values)", env = {EMULATOR_SOURCE_DIR = false}}
    assert.are.equal("true\tu8[5] {6, 6, 9, 9, 9}\n", printed)
  end)

  local with_nvrtc = support.given(support.has_real_nvrtc(), "needs the emulator and the real NVRTC")
  with_nvrtc("is compiled by the real NVRTC, over the emulator's driver", function()
    local env = support.real_nvrtc_environment()
    assert.are.equal("1\n", support.output {"-e", SCRIPT .. " print(gpu.stats().compiles)", env = env})
  end)
end)

-- NVRTC 13.0 folds fmin and fmax of two zeros to the first.
describe("a minimum or maximum of zeros that the compiler can see", function()
  for _, dtype in ipairs {"f32", "f64"} do
    it("puts -0 below 0 in " .. dtype, function()
      local x = gpu.array {1.0}
      local minus, plus = x:map(function() return -0.0 end):cast(dtype), x:map(function() return 0.0 end):cast(dtype)
      check.holds(gpu.maximum(minus, plus), dtype, {0.0})
      check.holds(gpu.minimum(plus, minus), dtype, {-0.0})
    end)
  end
end)

describe("the error says what to do about an NVRTC", function()
  local on_emulator = support.on_emulator
  for name, case in pairs {["without its builtins"] = {"7", "libnvrtc-builtins; add"},
                           ["that breaks down"] = {"11", "install the CUDA Toolkit again"}} do
    on_emulator(name, function()
      local env = {EMULATOR_NVRTC_RESULT = case[1], GPULUA_CACHE_DIR = support.folder()}
      support.contains(support.run {env = env, "-e", "(gpu.range(1, 3) * 2):eval()"}.err, case[2])
    end)
  end
end)

describe("the options for NVRTC", function()
  local on_emulator = support.on_emulator
  for version, expected in pairs {["12.0"] = "", ["12.8"] = "--minimal", ["12.9"] = "--no-cache --minimal"} do
    on_emulator("are those that release " .. version .. " knows", function()
      local kept = support.folder()
      local env = {EMULATOR_NVRTC_VERSION = version, EMULATOR_SOURCE_DIR = kept, GPULUA_CACHE_DIR = support.folder()}
      support.output {env = env, "-e", "(gpu.range(1, 3) * 2):eval()"}
      local found = support.execute {"grep", "-rhE", "--include=options.txt", "no-cache|minimal|fmad", kept}.out
      assert.are.equal(("--fmad=false " .. expected):match "^(.-) ?$", (found:sub(1, -2):gsub("\n", " ")))
    end)
  end
end)
