-- Steps that overwrite `target`, a variable of numbers.
local calls = require "spec.support.steps.calls"
local copy_by_kernel = require "spec.support.steps.kernels"
local operands = require "spec.support.steps.operands"
local oracle = require "spec.support.oracle"
local reductions = require "spec.support.reductions"
local types = require "spec.support.types"
local gpu = require("spec.support").gpu

local assign, with_out = calls.assign, calls.with_out
local scalar, segmented, source = operands.scalar, operands.segmented, operands.source

local function target_or_source(p, target) return p:maybe(target) or source(p, target) end

-- An operator that is exact on the target's own elements, which are first replaced if they are to be summed.
local function operator_for(p, target)
  local x, op = operands.combination(p, target)
  if x ~= target then assign(p, target, x) end
  return op
end

-- Two chunks and a carry, each written over itself, with or without the keys' runs.
local function in_chunks(p, target)
  local name, op, keys = p:pick {"scan", "scan", "diff", "recurrence"}, operator_for(p, target), p:maybe(p.keys)
  local options = {runs = keys and p:call("copy", keys)}
  if name == "recurrence" and types[target.dtype].integer then
    op, options.init = 3, p:maybe(3)
  elseif name == "diff" then
    op, options.lag = "max", p:pick {1, 2, 33}
  else
    name, options.exclusive, options.window = "scan", p:maybe(true), operands.window(p)
    options.init = scalar(oracle.accumulator(op, target.dtype))
  end
  local model, runs, cut = p:predict(oracle[name], target, op, options), options.runs, p.length // p:pick {2, 3, 100}
  options.carry = p.argument("carry", {})
  for _, ends in ipairs {{1, cut}, {cut + 1, -1}} do
    options.out = p:view("slice", target, ends[1], ends[2])
    options.runs = runs and p:view("slice", runs, ends[1], ends[2])
    p:issue(name, options.out, op, options)
  end
  p.store(target, model)
end

-- Two chunks and a carry, whose result goes to an element of the second.
local function reduce_in_chunks(p, target)
  if p.length == 0 then return end
  local op, cut = operator_for(p, target), p.length // p:pick {2, 3, 100}
  local options = {init = scalar(oracle.accumulator(op, target.dtype)), skipnan = p:maybe(true)}
  local model = p:predict(reductions.reduce, target, op, options)
  options.carry = p.argument("carry", {})
  p:issue("reduce", p:view("slice", target, 1, cut), op, options)
  options.out = p:view("slice", target, -1)
  p:issue("reduce", p:view("slice", target, cut + 1), op, options)
  p.store(options.out, model)
end

-- Each column is written over itself, or over the other.
local function scan_zip(p, target)
  local other = p:keep(p:new_view(target.dtype))
  local out = p:maybe {target, other} or {other, target}
  calls.zip_scan(p, out, operands.zip_scan(p, operands.integers(p, target), other, operands.any_segments))
end

-- As rows, some columns take those of a source, upside down, through transposed views.
local function assign_columns(p, target)
  local x, width, from = source(p, target), p:pick {3, 9}, p:random(2)
  local rows = p.length // width
  local function block(v) return v.array:slice(1, rows * width):reshape {rows, width}:slice(from, {axis = 2}) end
  p:note("assign to columns %d to %d of %s those of %s, upside down", from, width, target.label, x.label)
  block(target):transpose():assign(block(x):reverse {axis = 1}:transpose())
  local values, model = oracle.cast(p.values(x), target.dtype), {dtype = target.dtype}
  table.move(p.values(target), 1, p.length, 1, model)
  for row = 1, rows do
    table.move(values, (rows - row) * width + from, (rows - row + 1) * width, (row - 1) * width + from, model)
  end
  p.store(target, model)
end

return {
  function(p, target) assign(p, target, source(p, target)) end,
  assign_columns,
  copy_by_kernel,
  function(p, target)
    local x = source(p, target)
    p:note("spawn(assign, %s, %s):join()", target.label, x.label)
    gpu.spawn(function(to, from) to:assign(from) end, target.array, x.array):join()
    p.store(target, p.values(x))
  end,
  function(p, target)
    local name, to, from = p:pick {"assign", "scan", "diff", "shift"}, calls.overlapping(p, target)
    if name == "assign" then return assign(p, to, from) end
    with_out(p, to, name, operands[name](p, from))
  end,
  function(p, target)
    local name = p:pick {"scan", "diff", "shift"}
    with_out(p, target, name, operands[name](p, target_or_source(p, target), operands.grouped))
  end,
  function(p, target)
    local x, op = operands.combination(p, target_or_source(p, target))
    with_out(p, target, "reduce", x, op, calls.spreading(p, scalar(oracle.accumulator(op, x.dtype))))
  end,
  reduce_in_chunks,
  function(p, target) assign(p, target, operands.single(p, target_or_source(p, target))) end,
  in_chunks,
  scan_zip,
  function(p, target) p.store(target, select(2, calls.map_with_capture(p, target, target))) end,
  function(p, target) calls.write_element(p, target, 3, 3) end,
  function(p, target) with_out(p, target, "scan", operands.scan(p, target_or_source(p, target), segmented)) end,
  function(p, target) with_out(p, target, "diff", operands.diff(p, target_or_source(p, target), segmented)) end,
  function(p, target) with_out(p, target, "shift", operands.shift(p, target_or_source(p, target), segmented)) end,
  function(p, target)
    local a, b, options = operands.recurrence(p, target_or_source(p, target), operands.any_segments)
    if p:maybe(true) then return with_out(p, target, "recurrence", a, b, options) end
    assign(p, target, calls.make(p, "recurrence", a, b, options))
  end,
  function(p)
    local x = p:keep(operands.terms(p))
    with_out(p, p:maybe(x) or p:view("reverse", x), "scan", x, "add", segmented(p, operands.scan_options(p)))
  end,
  function(p, target) with_out(p, target, "gather", source(p, target), operands.indexing(p)) end,
  function(p, target)
    local op = p:maybe(true) and operator_for(p, target) or nil
    local sums_floats = op == "add" and types[target.dtype].float
    local values = sums_floats and p:new_view(target.dtype) or p:call("cast", p:any(), target.dtype)
    calls.scatter_into(p, target, values, op)
  end,
}
