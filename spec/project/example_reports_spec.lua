-- The examples that have a twin in spec/project/pandas, and the pandas side of docs/equivalents.md.
local python = require "spec.support.python"
local support = require "spec.support"
local gpu = support.gpu

-- Each with the samples that it reads.
local EXAMPLES = {minute_bars = {"trades", "quotes"}, latency = {"requests"}, sensors = {"readings"}}

-- Other specs compile such kernels, so the emulator is spared that here.
local tier = gpu.tier()
setup(function() gpu.tier(support.emulator and "interpreted" or tier) end)
teardown(function() gpu.tier(tier) end)

-- The report that the example returns on that device. Its plot goes to a file, and its grid nowhere.
local function run(name, device, files)
  local path, quiet = "examples/" .. name .. ".lua", function() end
  local source = support.read(path):gsub(":plot {", (":plot {file = %q, "):format(support.folder() .. "/plot.svg"))
  local variables = {arg = {[0] = path, table.unpack(files)}, print = quiet,
                     require = function() return setmetatable({show = quiet}, {__index = gpu}) end}
  local _ <close> = setmetatable({}, {__close = function() gpu.device(support.device) end})
  gpu.device(device)
  return assert(load(source, "@" .. path, "t", setmetatable(variables, {__index = _G})))()
end

local function assert_same_report(name, expected, got)
  assert.are.equal(#expected, #got)
  for _, column in ipairs(expected) do
    local wanted, values = expected[column]:totable(), got[column]:totable()
    assert.are.equal(#wanted, #values)
    assert.is_true(#wanted > 10)
    for i, a in ipairs(wanted) do
      local b = values[i]
      local is_near = a == b or a ~= a and b ~= b or math.type(b) == "float" and math.abs(a - b) < 1e-9
      assert(is_near, ("%s: %s[%d] is %s, not %s"):format(name, column, i, b, a))
    end
  end
end

-- Without comments and blank lines: how many lines, and how many characters other than spaces.
local function length(source)
  local code = ("\n" .. source):gsub("\n *%-%-[^\n]*", ""):gsub("\n *#[^\n]*", "")
  return select(2, code:gsub("\n[^\n]", "")), #code:gsub("%s", "")
end

describe("pandas", function()
  python.it("gives the examples' reports from the same files, and the results of its equivalents", function()
    local folder, samples, files = support.folder(), dofile "examples/samples.lua", {}
    local script = "import runpy\n"
    for name, inputs in pairs(EXAMPLES) do
      files[name] = {}
      for i, input in ipairs(inputs) do
        files[name][i] = ("%s/%s.csv"):format(folder, input)
        gpu.write_csv(files[name][i], samples[input]())
      end
      script = script .. ("sys.argv[1:] = %q.split()\n"):format(table.concat(files[name], " "))
        .. ("runpy.run_path('spec/project/pandas/%s.py')['report'].to_csv('%s/%s.csv')\n"):format(name, folder, name)
    end
    local out = python.run(".", script .. [[
print("equivalents")
sys.argv[1:] = ["pandas"]
runpy.run_path("spec/project/pandas/equivalents.py")]])
    assert.matches("^[1-9]%d+ rows\n$", out:match "\nequivalents\n(.*)")
    for name in pairs(EXAMPLES) do
      assert_same_report(name, gpu.read_csv(("%s/%s.csv"):format(folder, name)), run(name, "cpu", files[name]))
    end
  end)
end)

for name in pairs(EXAMPLES) do
  describe("examples/" .. name .. ".lua", function()
    support.once("is at most 1.5 times as long as in pandas, which draws no plot", function()
      local lines, characters = length((support.read("examples/" .. name .. ".lua"):gsub("[^\n]*:plot {[^\n]*", "")))
      local their_lines, their_characters = length(support.read("spec/project/pandas/" .. name .. ".py"))
      assert(lines <= 1.5 * their_lines, ("%d lines, against %d"):format(lines, their_lines))
      assert(characters <= 1.5 * their_characters, ("%d characters, against %d"):format(characters, their_characters))
    end)

    support.on_cpu("prints a report and a plot without arguments", function()
      support.contains(support.output {"examples/" .. name .. ".lua", env = {LC_ALL = "C.UTF-8"}}, " rows, ", "┤")
    end)

    support.on_cuda("gives the CPU's report", function()
      assert_same_report(name, run(name, "cpu", {}), run(name, support.device, {}))
    end)
  end)
end
