-- Steps that give a new variable of numbers.
local calls = require "spec.support.steps.calls"
local data = require "spec.support.data"
local operands = require "spec.support.steps.operands"
local oracle = require "spec.support.oracle"
local types = require "spec.support.types"
local device = require("spec.support").device

local fitted, make, spreading = calls.fitted, calls.make, calls.spreading
local integers, mask, partner, segmented = operands.integers, operands.mask, operands.partner, operands.segmented

return {
  function(p)
    local x = p:any()
    return p:call(p:pick {"add", "sub", "mul", "minimum", "maximum"}, x, partner(p, x))
  end,
  function(p) return p:call(p:pick {"add", "mul", "idiv", "mod", "div"}, p:any(), p:pick {3, 7, 0.5}) end,
  function(p) return p:call(p:pick {"and", "xor", "shl", "shr"}, integers(p, p:any()), p:random(7)) end,
  function(p) return p:call(p:pick {"neg", "abs", "floor", "ceil", "round", "sign", "copy"}, p:any()) end,
  function(p) return p:call(p:pick {"isnan", "isinf"}, p:any()) end,
  function(p) return p:call(p:pick {"popcount", "not"}, integers(p, p:any())) end,
  function(p) return p:call("clamp", p:any(), 1, 7) end,
  -- The oracle does not know the bits of a NaN.
  function(p)
    local x = p:any()
    if not types[x.dtype].integer then x = p:maybe(true) and operands.terms(p) or p.keys end
    local bits = types[x.dtype].bits
    return make(p, "bitcast", x, p:pick {"i", "u", bits >= 32 and "f" or "i"} .. bits)
  end,
  function(p) return p:call_against(oracle.copy, "to", p:call_against(oracle.copy, "to", p:any(), "cpu"), device) end,
  function(p) return p:call("cast", p:any(), p:pick(data.types)) end,
  function(p)
    local x = p:any()
    return p:call("where", mask(p), x, partner(p, x))
  end,
  function(p) return p:view("reverse", p:any()) end,
  function(p) return p:new_view(p:pick(data.types)) end,
  function(p) return make(p, "shift", operands.shift(p, p:any(), operands.any_segments)) end,
  function(p)
    local x, cut = p:any(), p.length // p:pick {2, 3, 100}
    return p:call("concat", p:view("slice", x, cut + 1), p:view("slice", partner(p, x), 1, cut))
  end,
  function(p)
    local x = p:any()
    return p:view("slice", p:call("concat", x, partner(p, x)), p:random(2), -1, 2)
  end,
  function(p) return p:call(p:pick {"heads", "tails"}, p:any()) end,
  function(p) return make(p, "diff", operands.diff(p, p:any(), segmented)) end,
  function(p) return p:call("gather", p:any(), operands.indexing(p)) end,
  function(p) return make(p, "scan", operands.scan(p, p:any(), segmented)) end,
  function(p) return make(p, "scan", operands.scan(p, integers(p, p:any()), segmented)) end,
  function(p)
    local x, options = integers(p, p:any()), {dtype = p:pick {"i8", "u16", "i32"}}
    if p:maybe(true) then return make(p, p:pick {"scan", "diff"}, x, "max", segmented(p, options)) end
    options.spread = true
    return make(p, "reduce", x, "add", segmented(p, options))
  end,
  function(p) return fitted(p, make(p, "offsets", p:call("mod", integers(p, p:any()), 3))) end,
  function(p) return make(p, "scan", operands.terms(p), "add", operands.any_segments(p, operands.scan_options(p))) end,
  function(p)
    local name = p:pick {"scan", "diff"}
    return make(p, name, operands[name](p, p:any(), operands.grouped))
  end,
  function(p)
    local a, b = integers(p, p:any()), p:any()
    if b.dtype == "bool" then b = p.keys end
    a, b = calls.zip_scan(p, nil, operands.zip_scan(p, a, b, operands.any_segments))
    p:keep(a)
    return b
  end,
  function(p) return make(p, "recurrence", operands.recurrence(p, p:any(), operands.any_segments)) end,
  function(p) return fitted(p, p:maybe(true) and make(p, "find", mask(p)) or make(p, "select", p:any(), mask(p))) end,
  function(p) return fitted(p, calls.reduce_segments(p, operands.combination(p, p:any()))) end,
  function(p)
    local x, map, options = p:any(), operands.indexing(p)
    if p:maybe(true) then x, options.op = operands.combination(p, x) end
    return p:call("scatter", x, map, p.length, options)
  end,
  function(p)
    local x, op = operands.combination(p, p:any())
    return make(p, "reduce", x, op, spreading(p, operands.scalar(oracle.accumulator(op, x.dtype))))
  end,
  function(p)
    local x = operands.with_gaps(p, p:new_view "f64")
    return make(p, p:pick {"sum", "min", "max", "mean", "argmin", "argmax"}, x, spreading(p, p:pick {0, 0 / 0}))
  end,
  function(p) return make(p, p:pick {"any", "all"}, mask(p), spreading(p, p:maybe(true))) end,
  function(p)
    local x, op, options = operands.scan(p, operands.terms(p), operands.any_segments)
    options.skipnan, options.init = true, options.init and 3
    return make(p, "scan", operands.with_gaps(p, x), op, options)
  end,
  -- One shape for the whole program, as two would not agree.
  function(p) return p:view("reshape", p:any(), p.length % 2 == 0 and {2, -1} or {-1, 1}) end,
  function(p)
    local x = p:any()
    return p:call(p:pick {"add", "maximum", "lt"}, x, operands.single(p, partner(p, x)))
  end,
  function(p) return p:variable(calls.map_with_capture(p, p:any())) end,
}
