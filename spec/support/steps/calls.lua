-- The calls that several kinds of step share.
local expected = require "spec.support.steps.expected"
local operands = require "spec.support.steps.operands"
local oracle = require "spec.support.oracle"
local types = require "spec.support.types"

local calls = {}

local function expectation(name) return expected[name] or oracle[name] end

function calls.make(p, name, ...) return p:call_against(expectation(name), name, ...) end

function calls.with_out(p, target, name, x, argument, options)
  local model = p:predict(expectation(name), x, argument, options)
  options.out = target
  p:issue(name, x, argument, options)
  p.store(target, model)
end

-- Gives two variables, or writes those of `out`.
function calls.zip_scan(p, out, zip, op, options)
  local models = {p:predict(expected.zip_scan, zip, op, options)}
  options.out = out
  local arrays, results = {p:issue("scan", zip, op, options)}, {}
  for k, model in ipairs(models) do
    if out then
      p.store(out[k], model)
    else
      results[k] = p:variable(arrays[k], model)
      results[k].label = ("%s_%d"):format(results[k].label, k)
    end
  end
  return table.unpack(results)
end

function calls.assign(p, target, x)
  p:issue("assign", target, x)
  p.store(target, p.values(x))
end

-- `value` is what the script writes, and `element` what the oracle does.
function calls.write_element(p, target, value, element)
  local i = p.length // p:pick {1, 2, 1000}
  if i == 0 then return end
  local place = p:view("slice", target, i, i)
  p:note("%s[%d] = %q", target.label, i, value)
  target.array[i] = value
  p.store(place, oracle.filled(math.type(element) == "float" and "f64" or "i64", 1, element))
end

function calls.scatter_into(p, target, values, op)
  local map, options = operands.indexing(p)
  options.op = op
  p.store(target, select(2, p:run("scatter", values, map, target, options)))
end

-- Two views of the target, of which one starts a little after the other.
function calls.overlapping(p, target)
  local distance = p:pick {1, 2, 32, 33}
  local later, earlier = p:view("slice", target, distance + 1), p:view("slice", target, 1, -distance - 1)
  if p:maybe(true) then return earlier, later end
  return later, earlier
end

-- A result of any length, cut or filled up from `rest` to that of the program.
function calls.fitted(p, x, rest)
  p:set_aside(x)
  local joined = p:call("concat", x, rest or operands.partner(p, x))
  joined.memory.words, joined.memory.dates = x.memory.words, x.memory.dates
  return p:view("slice", joined, 1, p.length)
end

function calls.reduce_segments(p, x, op, init)
  local options = (p:maybe(operands.segmented) or operands.grouped)(p, {})
  if not next(options) then options.runs = p.keys end
  options.init = init or operands.scalar(oracle.accumulator(op, x.dtype))
  return calls.make(p, "reduce", x, op, options)
end

-- The options of a reduction that gives a result for each element. `empty` is for segments with nothing left.
function calls.spreading(p, empty)
  local options = {spread = true, skipnan = p:maybe(true), empty = empty}
  if p:maybe(true) then options.where = operands.mask(p) end
  return (p:maybe(operands.segmented) or operands.grouped)(p, options)
end

-- A Lua function that branches or loops, and reads a captured array; it gives the result and its model.
function calls.map_with_capture(p, captured, out)
  if not types[captured.dtype].signed then captured = p:call("cast", captured, "i32") end
  local x, n = p:call("cast", p:any(), "i64"), p.length
  local function chooser(list) return function(v) return v & 1 == 0 and list[v % n + 1] or v // 3 end end
  local function follower(list)
    return function(v)
      for k = 1, v % 5 do v = list[v % n + 1] // 3 + k end
      return v
    end
  end
  local make = p:maybe(follower) or chooser
  local model, choose = p.values(x), make(p.values(captured))
  p:note("v%d = map(%s, %s(%s), {out = %s})", #p.lines + 1, x.label, make == chooser and "chooser" or "follower",
         captured.label, out and out.label)
  return x.array:map(make(captured.array), {out = out and out.array}),
         oracle.build("i64", n, function(i) return choose(model[i]) end)
end

return calls
