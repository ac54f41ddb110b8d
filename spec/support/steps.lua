-- The steps that random pipelines are made of. Each takes a pipeline, and makes only calls that are valid and exact.
local check = require "spec.support.check"
local data = require "spec.support.data"
local operators = require "spec.support.operators"
local pipeline = require "spec.support.pipeline"
local support = require "spec.support"
local types = require "spec.support.types"

local steps = {}

local function integers(p)
  local x = p:any()
  return types[x.dtype].integer and x or p:call("cast", x, "i32")
end

local function mask(p) return p:call(p:pick {"lt", "ge", "ne"}, p:any(), p:any()) end

-- A variable that can stand beside x.
local function partner(p, x)
  local y = p:any()
  return types.promote(x.dtype, y.dtype) and y or p:call("cast", y, x.dtype)
end

-- A variable that can be written to `target`.
local function source(p, target)
  local x = p:any()
  return types[x.dtype].float and not types[target.dtype].float and p:call("cast", x, target.dtype) or x
end

local function segmented(p, options)
  local kind = p:random(6)
  if kind == 1 then options.runs = p.keys end
  if kind == 2 then options.runs = {p.keys, p:any()} end
  if kind == 3 then options.heads = mask(p) end
  if kind == 4 then options.every = p:pick {1, 3, 32, 1000} end
  return options
end

local function scalar(dtype) return dtype == "bool" or 3 end

-- Sums and products of floats depend on the order of combining, which the oracle does not know.
local function exact_operator(p, x)
  if types[x.dtype].float then return p:pick {"min", "max", "first", "last"} end
  return p:maybe "add" or p:pick(data.operators(x.dtype))
end

local function scan_arguments(p, x)
  local op = exact_operator(p, x)
  local options = segmented(p, {reverse = p:maybe(true), exclusive = p:maybe(true)})
  if p:maybe(true) or options.exclusive and not operators.identity(op, x.dtype) then
    options.init = (op == "add" or op == "mul") and 3 or scalar(x.dtype)
  end
  return x, op, options
end

local function diff_arguments(p, x)
  local op = p:maybe "sub" or p:pick {"sub", "max", "last"}
  local edge = p:maybe(scalar(operators.result_type(op, x.dtype)))
  return x, op, segmented(p, {side = p:maybe "right", lag = p:maybe(p:pick {2, 32, 33}), edge = edge})
end

local function indexing(p)
  local map, options = integers(p), {base = p:maybe(0), bounds = p:pick {"error", "wrap", "clamp", "skip"}}
  if p:random(4) == 1 then options.where = mask(p) end
  if options.bounds == "error" then
    map = p:call("add", p:call("mod", p:call("cast", map, "i64"), math.max(p.length, 1)), options.base or 1)
  end
  return map, options
end

local RECIPES = {
  function(p)
    local x = p:any()
    return p:call(p:pick {"add", "sub", "mul", "minimum", "maximum"}, x, partner(p, x))
  end,
  function(p) return p:call(p:pick {"add", "mul", "idiv", "mod", "div"}, p:any(), p:pick {3, 7, 0.5}) end,
  function(p) return p:call(p:pick {"and", "xor", "shl", "shr"}, integers(p), p:random(7)) end,
  function(p) return p:call(p:pick {"neg", "abs", "floor", "copy"}, p:any()) end,
  function(p) return p:call("cast", p:any(), p:pick(data.types)) end,
  function(p)
    local x = p:any()
    return p:call("where", mask(p), x, partner(p, x))
  end,
  function(p) return p:view("reverse", p:any()) end,
  function(p) return p:call("shift", p:any(), p:pick {1, -1, 5, -33}, segmented(p, {})) end,
  function(p)
    local x, cut = p:any(), p.length // p:pick {2, 3, 100}
    return p:call("concat", p:view("slice", x, cut + 1), p:view("slice", partner(p, x), 1, cut))
  end,
  function(p)
    local x = p:any()
    return p:view("slice", p:call("concat", x, partner(p, x)), p:random(2), -1, 2)
  end,
  function(p) return p:call(p:pick {"heads", "tails"}, p:any()) end,
  function(p) return p:call("diff", diff_arguments(p, p:any())) end,
  function(p) return p:call("gather", p:any(), indexing(p)) end,
  function(p) return p:call("scan", scan_arguments(p, p:any())) end,
  function(p) return p:call("scan", scan_arguments(p, integers(p))) end,
}

-- Adds a variable that is not yet evaluated.
function steps.recipe(p) return p:keep(p:pick(RECIPES)(p)) end

local function with_out(p, target, name, x, argument, options)
  options.out = target
  p.store(target, select(2, p:run(name, x, argument, options)))
end

local WRITES = {
  function(p, target)
    local x = source(p, target)
    p:note("%s:assign(%s)", target.label, x.label)
    target.array:assign(x.array)
    p.store(target, p.values(x))
  end,
  function(p, target)
    local i = p.length // p:pick {1, 2, 1000}
    if i == 0 then return end
    p:note("%s[%d] = %s", target.label, i, scalar(target.dtype))
    target.array[i] = scalar(target.dtype)
    target.memory[target.positions[i]] = types.element(scalar(target.dtype), target.dtype)
  end,
  function(p, target) with_out(p, target, "scan", scan_arguments(p, p:maybe(target) or source(p, target))) end,
  function(p, target) with_out(p, target, "diff", diff_arguments(p, p:maybe(target) or source(p, target))) end,
  function(p, target) with_out(p, target, "gather", source(p, target), indexing(p)) end,
  function(p, target)
    local values, map, options = p:call("cast", p:any(), target.dtype), indexing(p)
    options.op = p:maybe(exact_operator(p, target))
    p.store(target, select(2, p:run("scatter", values, map, target, options)))
  end,
}

-- Overwrites a variable, which earlier recipes may still read and other views may overlap.
function steps.write(p)
  local target = p:maybe(p.keys) or p:pick(p.variables)
  if target.dtype == "bool" then target = p.keys end
  p:pick(WRITES)(p, target)
end

function steps.reduce(p, x)
  if p.length > 0 then check.same(p:run("reduce", x, exact_operator(p, x))) end
end

-- Declares, through `it`, a test of `program` for each seed. Seeds take the groups of lengths in turn; the CPU, which
-- compiles nothing, goes on with many more at short lengths. SPEC_SEEDS sets their number.
function steps.for_each_seed(it, first_seed, program)
  local groups = data.length_groups
  local count = tonumber(os.getenv "SPEC_SEEDS" or "") or
                support.scale {cpu = 500, gpu = #groups, emulator = #groups, quick = 2}
  for i = 0, count - 1 do
    local group = groups[i % (i < 2 * #groups and #groups or math.min(#groups, 9)) + 1]
    it(("seed %d at lengths %s"):format(first_seed + i, table.concat(group, ", ")), function()
      for _, length in ipairs(group) do pipeline(first_seed + i, length, program) end
    end)
  end
end

return steps
