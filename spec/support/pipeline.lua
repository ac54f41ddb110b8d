-- Random programs, run on the library and the oracle side by side.
--
-- All variables of a program have one length, so that any can be an operand of any step. A variable holds an array,
-- and for the oracle the `positions` that it covers in a model, `memory`, which its views share. Results of other
-- lengths are set aside, to be read at the end.
local check = require "spec.support.check"
local data = require "spec.support.data"
local oracle = require "spec.support.oracle"
local gpu = require("spec.support").gpu

local Pipeline = {}
Pipeline.__index = Pipeline

local Variable = {}

-- Steps have a generator of their own, so that a seed gives one program, and one set of kernels, at any length.
function Pipeline:random(count)
  self.state = self.state * 6364136223846793005 + 1442695040888963407
  return (self.state >> 33) % count + 1
end

function Pipeline:pick(list) return list[self:random(#list)] end

function Pipeline:maybe(value)
  if self:random(2) == 1 then return value end
end

function Pipeline:note(format, ...) self.lines[#self.lines + 1] = format:format(...) end

function Pipeline.values(variable)
  local memory, positions = variable.memory, variable.positions
  local values = oracle.zeros(memory.dtype, #positions)
  for i = 1, #positions do values[i] = memory[positions[i]] end
  return values
end

local function array_of(variable) return variable.array end

local function translate(v, side)
  if getmetatable(v) == Variable then return side(v) end
  if type(v) ~= "table" then return v end
  local copy = {}
  for key, value in pairs(v) do copy[key] = translate(value, side) end
  return copy
end

function Pipeline:all_positions(n)
  self.ranges[n] = self.ranges[n] or oracle.build("i64", n, function(i) return i end)
  return self.ranges[n]
end

function Pipeline:variable(array, memory, positions)
  local variable = {label = "v" .. #self.lines, array = array, dtype = memory.dtype, memory = memory}
  variable.positions = positions or self:all_positions(#memory)
  return setmetatable(variable, Variable)
end

local function describe(name, arguments)
  local words = {}
  for i, v in ipairs(arguments) do words[i] = check.describe(v) end
  return ("%s(%s)"):format(name, table.concat(words, ", "))
end

-- The library's result alone.
function Pipeline:issue(name, ...)
  self:note("v%d = %s", #self.lines + 1, describe(name, {...}))
  return check.functions(name)(table.unpack(translate({...}, array_of)))
end

-- The library's result, and what `expect` makes of the same arguments as models.
function Pipeline:run_against(expect, name, ...)
  local expected = expect(table.unpack(translate({...}, self.values)))
  return self:issue(name, ...), expected
end

function Pipeline:run(name, ...) return self:run_against(select(2, check.functions(name)), name, ...) end

function Pipeline:call(name, ...) return self:variable(self:run(name, ...)) end

function Pipeline:call_against(expect, name, ...) return self:variable(self:run_against(expect, name, ...)) end

function Pipeline:view(name, x, ...)
  return self:variable(self:issue(name, x, ...), x.memory, oracle[name](x.positions, ...))
end

-- Tells the oracle of a write that the library has made.
function Pipeline.store(target, model)
  local values, memory, positions = oracle.cast(model, target.dtype), target.memory, target.positions
  for i = 1, #values do memory[positions[i]] = values[i] end
end

function Pipeline:keep(variable)
  self.variables[#self.variables + 1] = variable
  return variable
end

function Pipeline:set_aside(variable) self.aside[#self.aside + 1] = variable end

-- Runs `step(pipeline)` on the thread's stream or one of two others.
function Pipeline:on_any_stream(step)
  local k = self:random(3)
  self.streams[k] = self.streams[k] or gpu.new_stream()
  self:note("use stream %d", k)
  local _ <close> = gpu.use(self.streams[k])
  step(self)
end

-- Half of the time the newest variable, so that chains grow deep.
function Pipeline:any() return self:maybe(self.variables[#self.variables]) or self:pick(self.variables) end

function Pipeline:verify(variable)
  self:note("read %s", variable.label)
  check.same(variable.array, self.values(variable))
end

function Pipeline:verify_all()
  for _, variable in ipairs(self.variables) do self:verify(variable) end
  for _, variable in ipairs(self.aside) do self:verify(variable) end
end

function Pipeline:upload(model)
  self:note("v%d = %s", #self.lines + 1, check.describe(model))
  return self:variable(check.upload(model), model)
end

-- Stored inputs, and overlapping views of one that is longer.
function Pipeline:add_inputs()
  local n = self.length
  self.keys = self:keep(self:upload(data.keys(self:pick {"u8", "i32", "i64"}, n, self:pick {2, 40, 3000})))
  local long = self:upload(data.random(self:pick(data.types), 2 * n + 3))
  self:keep(self:view("slice", long, 2, n + 1))
  self:keep(self:view("slice", long, 3, 2 * n + 2, 2))
  self:keep(self:view("reverse", self:view("slice", long, 4, n + 3)))
  self:keep(self:upload(data.random(self:pick(data.types), n)))
end

-- Runs `program(pipeline)`; a failure shows the seed, the length and the steps so far.
return function(seed, length, program)
  math.randomseed(seed, length)
  local pipeline = setmetatable({
    state = seed * 0x9E3779B97F4A7C15, length = length, lines = {}, variables = {}, aside = {}, ranges = {},
    streams = {gpu.stream()},
  }, Pipeline)
  local ok, message = pcall(function()
    pipeline:add_inputs()
    program(pipeline)
  end)
  if not ok then
    error(("seed %d, length %d: %s\n  %s"):format(seed, length, message, table.concat(pipeline.lines, "\n  ")), 0)
  end
end
