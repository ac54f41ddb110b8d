-- The steps that random pipelines are made of. Each takes a pipeline, and makes only calls that are valid and exact.
local check = require "spec.support.check"
local data = require "spec.support.data"
local groups = require "spec.support.groups"
local operators = require "spec.support.operators"
local oracle = require "spec.support.oracle"
local pipeline = require "spec.support.pipeline"
local support = require "spec.support"
local types = require "spec.support.types"
local gpu = support.gpu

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

-- `add_segments(p, options)` is by default `segmented`.
local function scan_arguments(p, x, add_segments)
  local op = exact_operator(p, x)
  local options = (add_segments or segmented)(p, {reverse = p:maybe(true), exclusive = p:maybe(true)})
  if p:maybe(true) or options.exclusive and not operators.identity(op, x.dtype) then
    options.init = (op == "add" or op == "mul") and 3 or scalar(x.dtype)
  end
  return x, op, options
end

local function diff_arguments(p, x, add_segments)
  local op = p:maybe "sub" or p:pick {"sub", "max", "last"}
  local edge = p:maybe(scalar(operators.result_type(op, x.dtype)))
  local options = {side = p:maybe "right", lag = p:maybe(p:pick {2, 32, 33}), edge = edge}
  return x, op, (add_segments or segmented)(p, options)
end

local ARGUMENTS = {scan = scan_arguments, diff = diff_arguments}

local function unsegmented(_, options) return options end

-- The segments that only spec.support.groups knows.
local function grouped(p, options)
  if p:maybe(true) then
    options.by = p.keys
  else
    options.offsets = p:upload(groups.random("offsets", p.length, p:pick {2, 40, 3000}).offsets)
  end
  return options
end

local function in_groups(name)
  return function(x, op, options)
    local rest = groups.rest(options)
    return groups.apply(x, options, function(part) return oracle[name](part, op, rest) end)
  end
end

local function found(flags)
  local positions = oracle.zeros("i64", 0)
  for i, flag in ipairs(flags) do positions[#positions + 1] = flag == 1 and i or nil end
  return positions
end

local function selected(x, flags) return oracle.gather(x, found(flags)) end

local function reduced_in_groups(x, op, options)
  local segments, dtype, rest = groups.find(#x, options), oracle.accumulator(op, x.dtype), groups.rest(options)
  return oracle.build(dtype, #segments, function(s)
    return types.element(oracle.reduce(groups.pick(x, segments[s]), op, rest), dtype)
  end)
end

-- A result of any length, cut or filled up to that of the program.
local function fitted(p, x)
  p:set_aside(x)
  return p:view("slice", p:call("concat", x, partner(p, x)), 1, p.length)
end

-- A Lua function that branches and reads a captured array; it gives the result and its model.
local function map_with_capture(p, captured, out)
  local x, n = p:call("cast", p:any(), "i64"), p.length
  local function chooser(list) return function(v) return v & 1 == 0 and list[v % n + 1] or v // 3 end end
  local model, choose = p.values(x), chooser(p.values(captured))
  p:note("v%d = map(%s, v & 1 == 0 and %s[v %% n + 1] or v // 3, {out = %s})", #p.lines + 1, x.label, captured.label,
         out and out.label)
  return x.array:map(chooser(captured.array), {out = out and out.array}),
         oracle.build("i64", n, function(i) return choose(model[i]) end)
end

local function signed(p, x) return types[x.dtype].signed and x or p:call("cast", x, "i32") end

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
  function(p)
    local name = p:pick {"scan", "diff"}
    return p:call_against(in_groups(name), name, ARGUMENTS[name](p, p:any(), grouped))
  end,
  function(p)
    if p:maybe(true) then return fitted(p, p:call_against(found, "find", mask(p))) end
    return fitted(p, p:call_against(selected, "select", p:any(), mask(p)))
  end,
  function(p)
    local x = p:any()
    local op, options = exact_operator(p, x), (p:maybe(segmented) or grouped)(p, {})
    if not next(options) then options.runs = p.keys end
    options.init = scalar(oracle.accumulator(op, x.dtype))
    return fitted(p, p:call_against(reduced_in_groups, "reduce", x, op, options))
  end,
  function(p)
    local x, map, options = p:any(), indexing(p)
    options.op = p:maybe(exact_operator(p, x))
    return p:call("scatter", x, map, p.length, options)
  end,
  function(p) return p:variable(map_with_capture(p, signed(p, p:any()))) end,
}

-- Adds a variable that is not yet evaluated.
function steps.recipe(p) return p:keep(p:pick(RECIPES)(p)) end

local function with_out(p, target, name, x, argument, options)
  options.out = target
  p.store(target, select(2, p:run(name, x, argument, options)))
end

local function assign(p, target, x)
  p:issue("assign", target, x)
  p.store(target, p.values(x))
end

-- Two chunks and a carry, each written over itself, with or without the keys' runs.
local function scan_in_chunks(p, target)
  local op, keys, exclusive, carry = exact_operator(p, target), p:maybe(p.keys), p:maybe(true), {}
  if keys then keys = p:call("copy", keys) end
  local init, cut = scalar(oracle.accumulator(op, target.dtype)), p.length // p:pick {2, 3, 100}
  local model = oracle.scan(p.values(target), op, {runs = keys and p.values(keys), exclusive = exclusive, init = init})
  for _, ends in ipairs {{1, cut}, {cut + 1, -1}} do
    local part = p:view("slice", target, ends[1], ends[2])
    local runs = keys and p:view("slice", keys, ends[1], ends[2])
    p:note("scan(%s, %q, {carry = carry, exclusive = %s, init = %s, out = %s, runs = %s})", part.label, op, exclusive,
           init, part.label, runs and runs.label)
    local out = part.array
    out:scan(op, {carry = carry, exclusive = exclusive, init = init, out = out, runs = runs and runs.array})
  end
  p.store(target, model)
end

local WRITES = {
  function(p, target) assign(p, target, source(p, target)) end,
  function(p, target)
    local x = source(p, target)
    p:note("spawn(assign, %s, %s):join()", target.label, x.label)
    gpu.spawn(function(to, from) to:assign(from) end, target.array, x.array):join()
    p.store(target, p.values(x))
  end,
  function(p, target)
    local distance, name = p:pick {1, 2, 32, 33}, p:pick {"assign", "scan", "diff"}
    local to, from = p:view("slice", target, distance + 1), p:view("slice", target, 1, -distance - 1)
    if p:maybe(true) then to, from = from, to end
    if name == "assign" then return assign(p, to, from) end
    with_out(p, to, name, ARGUMENTS[name](p, from, unsegmented))
  end,
  function(p, target)
    local name = p:pick {"scan", "diff"}
    local x, op, options = ARGUMENTS[name](p, p:maybe(target) or source(p, target), grouped)
    options.out = target
    p.store(target, select(2, p:run_against(in_groups(name), name, x, op, options)))
  end,
  scan_in_chunks,
  function(p, target) p.store(target, select(2, map_with_capture(p, signed(p, target), target))) end,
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

local function any_target(p)
  local target = p:maybe(p.keys) or p:pick(p.variables)
  return target.dtype == "bool" and p.keys or target
end

local function read_element(p, x)
  local i = p.length // p:pick {1, 2, 1000}
  if i == 0 then return end
  p:note("read %s[%d]", x.label, i)
  check.same(x.array[i], types.scalar(x.memory[x.positions[i]], x.dtype))
end

-- Overwrites a variable, which earlier recipes may still read, other views may overlap, and the host may have cached.
local function write(p)
  local target, watched = any_target(p), p:random(4) == 1
  if watched then read_element(p, target) end
  p:pick(WRITES)(p, target)
  if watched then read_element(p, target) end
end

-- A write whose map, or divisor, is bad at one position. The oracle is not told, as nothing may change.
local function fault(p)
  local target, n = any_target(p), p.length
  local at, kind = n // p:pick {1, 2, 7}, p:random(5)
  if at == 0 then return end
  local map = p:upload(oracle.build("i32", n, function(i) return i == at and 0 or n + 1 - i end))
  local x = p:call("cast", p:maybe(target) or p:any(), target.dtype)
  local function faulty(name, ...) return p:variable(p:issue(name, ...), oracle.zeros("i64", 0)) end
  local function quotient() return faulty("cast", faulty("idiv", p:call("cast", x, "i64"), map), target.dtype) end
  support.fails(function()
    if kind == 1 then p:issue("assign", target, quotient()) end
    if kind == 2 then p:issue("scan", quotient(), {out = target, runs = p:maybe(p.keys), reverse = p:maybe(true)}) end
    if kind == 3 then p:issue("diff", faulty("gather", x, map), {out = target}) end
    if kind == 4 then p:issue("gather", x, map, {out = target}) end
    if kind == 5 then p:issue("scatter", x, map, target, {op = p:maybe "add"}) end
  end, "position " .. at)
end

function steps.reduce(p, x)
  if p.length > 0 then check.same(p:run("reduce", x, exact_operator(p, x))) end
end

-- Takes a variable other than the keys out of the program, if there is one.
local function take(p)
  if #p.variables > 1 then return table.remove(p.variables, 1 + p:random(#p.variables - 1)) end
end

-- What changes no value, but changes what is stored, cached and alive.
local EVENTS = {
  fault,
  function(p) p:issue("eval", p:any()) end,
  function(p) steps.reduce(p, p:any()) end,
  function(p) read_element(p, p:any()) end,
  -- A recipe that needs only a little of its input, which a write treats in a way of its own.
  function(p)
    local few = p:view("slice", p:any(), 1, -1, p:pick {5, 64})
    if p:maybe(true) then few = p:call("gather", p:any(), p:call("cast", few, "i32"), {bounds = "wrap"}) end
    p:set_aside(p:call("copy", few))
  end,
  function(p)
    local x = take(p)
    if not x then return end
    p:issue("free", x)
    support.fails(function() return x.array:sum() end, "free")
  end,
  function(p)
    local x = take(p)
    p:note("drop %s; collectgarbage(); pool.trim()", x and x.label)
    if x then x.array = nil end
    collectgarbage()
    gpu.pool.trim()
  end,
}

local function event(p) p:pick(EVENTS)(p) end

-- A whole script: rounds of a recipe, an event and a write, on changing streams, and then all is read.
function steps.script(p, rounds)
  for _ = 1, rounds do
    for _, step in ipairs {steps.recipe, event, write} do p:on_any_stream(step) end
  end
  p:on_any_stream(p.verify_all)
end

-- Declares, through `it`, a test of `program` for each seed. Seeds take the groups of lengths in turn, and more than
-- one if they are few; the CPU, which compiles nothing, goes on with many more at short lengths. SPEC_SEEDS sets their
-- number.
function steps.for_each_seed(it, first_seed, program)
  local all = data.length_groups
  local count = tonumber(os.getenv "SPEC_SEEDS" or "") or
                support.scale {cpu = 400, gpu = #all, emulator = 12, quick = 2}
  for i = 0, count - 1 do
    local lengths = {table.unpack(all[i % (i < 2 * #all and #all or math.min(#all, 9)) + 1])}
    for k = i + 1 + count, #all, count do table.move(all[k], 1, #all[k], #lengths + 1, lengths) end
    it(("seed %d at lengths %s"):format(first_seed + i, table.concat(lengths, ", ")), function()
      for _, length in ipairs(lengths) do pipeline(first_seed + i, length, program) end
    end)
  end
end

return steps
