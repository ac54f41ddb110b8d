-- Every operation, crossed with every kind of value, layout and kind of segment, against plain loops. A cell of that
-- table draws the other options, `out` and `carry` from its seed. The call must give the loops' result, or be refused
-- where the manual says so.
local gpu = require "gpulua"

local NAN, INF, DAY = 0 / 0, math.huge, 1616803200 -- the day before Oslo's clocks go forward
local random = math.random
local function pick(list) return list[random(#list)] end
local function maybe(value, odds) if random(odds or 3) == 1 then return value end end
local function either(a, b) if a == nil then return b end return a end
local function words(text) local list = {} for word in text:gmatch "%S+" do list[#list + 1] = word end return list end
local function among(word, text) return (" " .. text .. " "):find(" " .. tostring(word) .. " ", 1, true) end
local function fill(n, fn) local list = {} for i = 1, n do list[i] = fn(i) end return list end
local function at(list, positions) return fill(#positions, function(i) return list[positions[i]] end) end
local function reversed(list) return fill(#list, function(i) return list[#list + 1 - i] end) end
local function product(list, first, last)
  local n = 1
  for k = first or 1, last or #list do n = n * list[k] end
  return n
end
local function keep(list, test)
  local kept = {}
  for _, v in ipairs(list) do if test(v) then kept[#kept + 1] = v end end
  return kept
end

---- Kinds of value ----

local KINDS = {}
local function define_kind(name, kind)
  kind.name, kind.kind, kind.dtype = name, kind.kind or "number", kind.dtype or name
  kind.float = kind.dtype:find "f" ~= nil
  KINDS[name], KINDS[#KINDS + 1] = kind, kind
end
define_kind("bool", {pool = {false, true}})
for _, bits in ipairs {8, 16, 32, 64} do
  local least = -(1 << bits - 1)
  define_kind("i" .. bits, {pool = {1, 2, -3, 0, 7, -1, least, ~least}})
  define_kind("u" .. bits, {pool = {1, 2, 3, 0, 7, 9, (1 << bits) - 1, 1 << bits - 1}})
end
for _, name in ipairs(words "f16 bf16 f32 f64") do
  define_kind(name, {pool = {1.0, 2.0, -0.5, 0.0, -1.0, NAN, -0.0, INF, -INF}})
end
define_kind("text", {kind = "text", dtype = "i32", pool = {"b", "a", "Z", "ab", "", "é"}})
local stamps = {DAY, DAY + 90000, DAY - 1, DAY + 86400 * 40, -86399}
define_kind("seconds", {kind = "date", dtype = "i64", pool = stamps})
define_kind("gaps", {kind = "date", dtype = "f64", pool = {DAY + 0.0, DAY + 90000.0, DAY - 1.0, NAN, -86399.0}})
for name, finest in pairs {ms = ".001", ns = ".000000001"} do
  KINDS[name] = {finest = finest, kind = "date", dtype = "f64",
    pool = {DAY + 0.25, DAY + 90000.0, DAY - 0.5, NAN, -0.75}}
end
define_kind("ms", KINDS.ms)
define_kind("ns", KINDS.ns)
local I64, F64, F32, BOOL = KINDS.i64, KINDS.f64, KINDS.f32, KINDS.bool

local function is_half(k) return k.dtype:find "f16" end
local function is_integer(k) return k.kind == "number" and not k.float and k ~= BOOL end
local function numbers(k) return KINDS[k.dtype] end
local function number(v) if type(v) == "boolean" then return v and 1 or 0 end return v end
local function real(k, v) return k.dtype == "u64" and v < 0 and (v >> 11) * 2048.0 or number(v) * 1.0 end
local function blank(k) return k.kind == "text" and "" or k.kind == "date" and NAN or k ~= BOOL and 0 end
local function summed(k) return is_half(k) and F32 or (k.float or k.dtype == "u64") and numbers(k) or I64 end
local function convert(k, from, v)
  if k.kind ~= "number" then return v elseif k == BOOL then return number(v) ~= 0 end
  if k.float then return real(from, v) end
  local spare = 64 - k.dtype:match "%d+"
  v = number(v) << spare
  return k.dtype:find "u" and v >> spare or v // (1 << spare)
end

--- The order of `sort`, but for NaN.
local function less(k, a, b)
  if k.dtype == "u64" then return math.ult(a, b) end
  return number(a) < number(b)
end
local function before(k, a, b, descending)
  if a ~= a or b ~= b then return a == a end
  if descending then return less(k, b, a) end
  return less(k, a, b)
end
local function tied(a, b) return a == b or a ~= a and b ~= b end
local function order(k, values, positions, descending)
  positions = table.move(positions, 1, #positions, 1, {})
  table.sort(positions, function(i, j)
    if tied(values[i], values[j]) then return i < j end
    return before(k, values[i], values[j], descending)
  end)
  return positions
end
local function range(n) return fill(n, function(i) return i end) end

--- Whether b takes the place of a as the least, or the greatest.
local function beats(k, op, a, b)
  if a ~= a or b ~= b then return a == a end
  if op == "min" then a, b = b, a end
  return less(k, a, b) or k.float and a == 0 and b == 0 and 1 / a < 1 / b
end

local function combine(k, op, a, b)
  if op == "first" then return a elseif op == "last" then return b end
  if op == "min" or op == "max" then if beats(k, op, a, b) then return b end return a end
  if type(op) == "function" then return convert(k, k, op(a, b)) end
  a, b = number(a), number(b)
  return convert(k, k, op == "add" and a + b or op == "sub" and a - b or op == "mul" and a * b or op == "div" and a / b
    or op == "and" and a & b or op == "or" and a | b or a ~ b)
end

local function identity(k, op)
  if op == "min" or op == "max" then
    if k.kind ~= "number" then return blank(k) elseif k.float then return op == "min" and INF or -INF end
    if k == BOOL then return op == "min" end
    local least = k.dtype:find "u" and 0 or k.pool[7]
    return op == "max" and least or convert(k, k, ~least)
  end
  local value = ({add = 0, mul = 1, ["and"] = -1, ["or"] = 0, xor = 0})[op]
  return value and convert(k, I64, value)
end

---- Layouts. A column is a description of an array. ----

local LAYOUTS = {
  {"plain", {9}}, {"plain", {0}}, {"plain", {1}}, {"plain", {}}, {"plain", {3, 4}}, {"plain", {2, 3, 2}},
  {"transposed", {4, 3}}, {"transposed", {2, 2, 3}}, {"stepped", {7}}, {"stepped", {3, 3}}, {"reversed", {8}},
  {"reversed", {2, 5}}, {"recipe", {10}}, {"recipe", {4, 2}}, {"plain", {0, 3}}, {"transposed", {3, 0}},
  {"plain", {1, 5}}, {"constant", {6}}, {"constant", {2, 3}}, {"plain", {301}}, {"transposed", {35, 9}},
}
local FORMS = words "plain plain transposed stepped reversed recipe"
local Column = {}

local function column(k, values, shape, form)
  return setmetatable({k = k, values = values, shape = shape or {#values}, form = form or pick(FORMS)}, Column)
end

local function draw(k, n)
  local most = random(math.min(#k.pool, 4), #k.pool)
  return fill(n, function() return k.pool[random(most)] end)
end

local function flat_array(k, values)
  if k.kind == "number" then return gpu.array(values, k.dtype) end
  if k.kind == "text" then return #values > 0 and gpu.array(values) or gpu.full(0, "b") end
  if k.dtype == "i64" then return gpu.array(values, "i64"):cast "date" end
  local texts, map = {"1970-01-01 00:00:00" .. (k.finest or "")}, {}
  for i, v in ipairs(values) do
    if v == v then texts[#texts + 1] = os.date("!%F %T", v // 1) .. (v % 1 > 0 and tostring(v % 1):sub(2) or "") end
    map[i] = v == v and #texts or 0
  end
  return gpu.cast(texts, "date"):gather(gpu.array(map, "i64"), {bounds = "skip"}):eval()
end

local function build(c)
  local k, values, shape, n = c.k, c.values, c.shape, #c.values
  if c.form == "constant" and k.kind ~= "date" then
    return gpu.full(shape, values[1], k.kind == "number" and k.dtype or nil)
  elseif c.form == "recipe" then
    return flat_array(k, reversed(values)):gather(gpu.range(n, 1, -1)):reshape(shape)
  elseif c.form == "reversed" then
    local x = flat_array(k, reversed(values)):reshape(shape)
    for axis = 1, #shape do x = x:reverse {axis = axis} end
    return x
  elseif c.form == "stepped" and #shape > 0 then
    local wide = table.move(shape, 1, #shape, 1, {})
    wide[#wide] = 2 * wide[#wide]
    local twice = fill(2 * n, function(i) if i % 2 == 0 then return values[i // 2] end return k.pool[1] end)
    return flat_array(k, twice):reshape(wide):slice(2, -1, 2, {axis = -1})
  elseif c.form == "transposed" then
    local stored = {}
    for i = 1, n do
      local to = 0
      for axis = #shape, 1, -1 do to = to * shape[axis] + (i - 1) // product(shape, axis + 1) % shape[axis] end
      stored[to + 1] = values[i]
    end
    return flat_array(k, stored):reshape(reversed(shape)):transpose()
  end
  return flat_array(k, values):reshape(shape)
end

--- A column that goes with the input: of its shape, or plain.
local function beside(x, k, values)
  return column(k, values or draw(k, #x.values), #x.shape == 0 and {} or maybe(x.shape, 2))
end

---- Segments. Each gives its options, and the positions of each segment in the order of the results. ----

local function cut(n, starts)
  local segments = {}
  for i = 1, n do
    if i == 1 or starts(i) then segments[#segments + 1] = {} end
    table.insert(segments[#segments], i)
  end
  return segments
end

local function lines(shape, axis)
  local width, inner = shape[axis], product(shape, axis + 1)
  return fill(product(shape, 1, axis - 1) * inner, function(line)
    return fill(width, function(i) return ((line - 1) // inner * width + i - 1) * inner + (line - 1) % inner + 1 end)
  end)
end

local function with_extent(shape, axis, extent)
  local changed = table.move(shape, 1, #shape, 1, {})
  if extent then changed[axis] = extent else table.remove(changed, axis) end
  return changed
end

local function grouped(keys)
  local positions = range(#keys[1].values)
  table.sort(positions, function(i, j)
    for _, key in ipairs(keys) do
      if not tied(key.values[i], key.values[j]) then return before(key.k, key.values[i], key.values[j]) end
    end
    return i < j
  end)
  local groups = cut(#positions, function(i)
    return #keep(keys, function(key) return not tied(key.values[positions[i]], key.values[positions[i - 1]]) end) > 0
  end)
  return fill(#groups, function(g) return at(positions, groups[g]) end)
end

local function draw_keys(x, sticky)
  return fill(maybe(2, 4) or 1, function()
    local key = beside(x, pick(KINDS))
    for i = 2, sticky and #key.values or 0 do if random(4) > 1 then key.values[i] = key.values[i - 1] end end
    return key
  end)
end

local SEGMENTS = {
  {"none", function(_, n) return {}, {range(n)} end},
  {"runs", function(x, n)
    local keys = draw_keys(x, true)
    return {runs = keys[2] and keys or keys[1]}, cut(n, function(i)
      return #keep(keys, function(key) return key.values[i] ~= key.values[i - 1] end) > 0
    end)
  end},
  {"heads", function(x, n)
    local heads = beside(x, BOOL, fill(n, function() return random(4) == 1 end))
    return {heads = heads}, cut(n, function(i) return heads.values[i] end)
  end},
  {"every", function(_, n)
    local every = pick {1, 2, 3, 4, n + 1, 70}
    return {every = every}, cut(n, function(i) return (i - 1) % every == 0 end)
  end},
  {"offsets", function(_, n)
    local ends = fill(random(0, 3), function() return random(0, n) end)
    table.sort(ends)
    ends[0], ends[#ends + 1] = 0, n
    return {offsets = column(KINDS[pick(words "i64 i32 u16 u64")], table.move(ends, 0, #ends, 1, {}))},
      fill(#ends, function(s) return fill(ends[s] - ends[s - 1], function(i) return ends[s - 1] + i end) end)
  end},
  {"by", function(x)
    local keys = draw_keys(x)
    return {by = keys[2] and keys or keys[1]}, grouped(keys)
  end},
  {"groups", function(x)
    local keys = draw_keys(x)
    return {by = {groups = keys}}, grouped(keys)
  end},
  {"axis", function(x)
    if #x.shape == 0 then return {axis = 1}, {}, "axis" end
    local axis = random(#x.shape)
    return {axis = maybe(axis - #x.shape - 1) or axis}, lines(x.shape, axis), nil, axis
  end},
}

---- Operations. Each adds options to the case, and gives the call's name, further arguments and results. ----

local OPERATIONS = {}
local function define(names, traits, plan)
  for _, name in ipairs(words(names)) do
    OPERATIONS[#OPERATIONS + 1] = {name = name, variant = name:match "[^.]*$", plan = plan,
      segments = among("segments", traits), out = among("out", traits), carry = among("carry", traits)}
  end
end

--- The manual has the call refused, with a message that holds the pattern.
local function refuse(case, condition, pattern)
  if condition then case.refusals[#case.refusals + 1] = pattern end
  return condition
end

local function result(k, values, shape) return column(k, values, shape, "plain") end

local function by_position(case, fn)
  local values = {}
  for _, segment in ipairs(case.segments) do
    local found = fn(segment)
    for i, position in ipairs(segment) do values[position] = found[i] end
  end
  return values
end

local function scalar(k) return k.pool[random(2)] end

local function moments(name, xs, ys, ddof)
  local function co(a, b)
    local ma, mb, sum = 0, 0, 0
    for i = 1, #a do ma, mb = ma + (a[i] - a[1]) / #a, mb + (b[i] - b[1]) / #a end
    for i = 1, #a do sum = sum + (a[i] - a[1] - ma) * (b[i] - b[1] - mb) end
    return sum
  end
  if name == "mean" then
    local sum = 0.0
    for _, v in ipairs(xs) do sum = sum + v end
    return sum / #xs
  end
  if #xs <= (ddof or 1) then return NAN end
  if name == "corr" then return co(xs, ys) / math.sqrt(co(xs, xs) * co(ys, ys)) end
  return (co(xs, ys or xs) / (#xs - (ddof or 1))) ^ (name == "std" and 0.5 or 1)
end

local function reals(k, values) return fill(#values, function(i) return real(k, values[i]) end) end
local function mean_kind(k) return k.kind == "date" and k or is_half(k) and F32 or F64 end

local function add(a, b) return a + b end
local function smooth(a, b) return b - a end

--- The operator, and the kind that it gives; nothing where the manual rules it out.
local function operator(case, name, k)
  if among(name, "min max first last") then return name, k end
  if refuse(case, k.kind == "text", "text") then return end
  if name == "function" then
    if k == BOOL then return function(a, b) return a ~= b end, k end
    return case.options.serial and smooth or add, numbers(k)
  end
  if among(name, "and or xor") then return not refuse(case, k.float, "bitwise") and name or nil, numbers(k) end
  return name, name == "mean" and mean_kind(k) or among(name, "var std") and F64 or summed(k)
end

local function fold(k, from, op, values, total)
  for _, v in ipairs(values) do
    v = convert(k, from, v)
    if total == nil then total = v else total = combine(k, op, total, v) end
  end
  return total
end

local function draw_times(case)
  local k, step = KINDS[pick(words "i64 u16 f32 f64 seconds ms")], 0
  local start = k.kind == "date" and DAY or 0
  local times = {}
  for i = 1, #case.x.values do
    step = step + random(0, 2)
    times[i] = k.float and start + step / 2 or start + step
  end
  return beside(case.x, k, times)
end

local function refuse_carry(case, condition)
  refuse(case, case.carry and (condition or among(case.segment, "by groups offsets axis")), "carry")
end

define("scan.add scan.mul scan.min scan.max scan.and scan.or scan.xor scan.first scan.last scan.function scan.mean " ..
  "scan.var scan.std", "segments out carry", function(case, name, x, o)
  local statistic = among(name, "mean var std")
  o.exclusive, o.reverse, o.skipnan, o.window = maybe(true), maybe(true, 4), maybe(true), maybe(random(4))
  o.serial = maybe(true, o.window and 30 or 4)
  if o.window then o.on, o.min_count = maybe(draw_times(case), 2), maybe(random(o.window)) end
  if among(name, "var std") then o.ddof = maybe(0) end
  local op, k = operator(case, name, x.k)
  if not op then return "scan", {name == "function" and add or name} end
  if random(statistic and 30 or 3) == 1 then
    o.init = either(maybe(beside(x, k, fill(#x.values, function() return scalar(k) end))), scalar(k))
  end
  refuse(case, o.serial and o.window, "serial")
  refuse(case, statistic and o.init ~= nil, "init")
  refuse(case, o.exclusive and o.init == nil and (among(name, "first last function") or k.kind == "text"), "init")
  refuse_carry(case, o.reverse)
  local given = o.min_count and k.kind == "number" and not k.float and F64 or k
  return "scan", {op}, #case.refusals == 0 and result(given, by_position(case, function(segment)
    local walk, found = o.reverse and reversed(segment) or segment, {}
    local init = o.init
    if getmetatable(init) == Column then init = init.values[walk[1]] end
    for i = 1, #walk do
      local last, window = o.exclusive and i - 1 or i, {}
      for j = o.window and not o.on and math.max(last - o.window + 1, 1) or 1, last do
        local v = x.values[walk[j]]
        local near = not o.on or math.abs(o.on.values[walk[i]] - o.on.values[walk[j]]) < o.window
        if near and (v == v or not o.skipnan) then window[#window + 1] = v end
      end
      local v
      if statistic then v = moments(name, reals(x.k, window), nil, o.ddof) else v = fold(k, x.k, op, window, init) end
      if v == nil and o.skipnan and k.float and not among(name, "add mul") then v = NAN end
      v = either(v, identity(k, op))
      if o.min_count and #window < o.min_count then v = k.kind == "text" and "" or NAN
      elseif given ~= k then v = real(k, v) end
      found[i] = v
    end
    return o.reverse and reversed(found) or found
  end), x.shape)
end)

define("recurrence", "segments out carry", function(case, _, x, o)
  local k = summed(x.k)
  if refuse(case, x.k.kind == "text", "text") then return "recurrence", {x} end
  local a = beside(x, numbers(x.k),
    fill(#x.values, function() return convert(numbers(x.k), I64, random(0, 4) // 3 ~ 1) end))
  o.reverse, o.serial, o.init = maybe(true), maybe(true), maybe(scalar(k))
  refuse_carry(case, o.reverse)
  case.first = a
  return "recurrence", {}, result(k, by_position(case, function(segment)
    local y = o.init
    local found = fill(#segment, function(i)
      local p = segment[o.reverse and #segment + 1 - i or i]
      local b = convert(k, x.k, x.values[p])
      y = y and number(a.values[p]) * y + b or b
      return y
    end)
    return o.reverse and reversed(found) or found
  end), x.shape)
end)

local function quantile(k, values, q)
  local sorted = reals(k, at(values, order(k, values, range(#values))))
  if #sorted == 0 or sorted[#sorted] ~= sorted[#sorted] then return NAN end
  local place = q * (#sorted - 1)
  local low, high, part = sorted[place // 1 + 1], sorted[math.ceil(place) + 1], place % 1
  if low == high then return low elseif math.abs(low) == INF or math.abs(high) == INF then return low + high end
  return low + (high - low) * part
end

define("sum min max any all argmin argmax count distinct mean var std cov corr median quantile reduce.mul " ..
  "reduce.and reduce.xor reduce.first reduce.last reduce.function", "segments out carry", function(case, name, x, o)
  o.where, o.skipnan, o.spread, o.serial = maybe(beside(x, BOOL)), maybe(true), maybe(true), maybe(true, 6)
  if o.where and case.axis and maybe(true, 2) then o.where = column(BOOL, draw(BOOL, x.shape[#x.shape])) end
  local call, arguments, op, k, y = case.operation.name:match "%a+", {}, nil, I64, nil
  if among(name, "any all") then
    op, k = name == "any" and "or" or "and",
      not refuse(case, x.k ~= BOOL, x.k.kind == "text" and "text" or "bool") and BOOL
  elseif among(name, "sum min max") or call == "reduce" then
    op, k = operator(case, name == "sum" and "add" or name, x.k)
    if call == "reduce" then arguments[1] = op or name == "function" and add or name end
    k = op and k
  elseif among(name, "mean var std cov corr median quantile") then
    k = not refuse(case, x.k.kind == "text", "text") and (name == "mean" and mean_kind(x.k) or
      among(name, "median quantile") and x.k.kind == "date" and x.k or F64)
    if among(name, "cov corr") then y = beside(x, KINDS[pick(words "f64 u8 f16 bool gaps")]) end
    if among(name, "var std cov") then o.ddof = maybe(0) end
    arguments[1] = y or name == "quantile" and pick {0, 0.25, 1} or nil
  end
  refuse_carry(case, case.segment ~= "none" or among(name, "distinct median quantile"))
  if not k then return call, arguments end
  if random(op and 4 or 40) == 1 then o.init = scalar(k) end
  if random(3) == 1 then o.empty = either(k.kind ~= "text" and k ~= BOOL and maybe(NAN) or nil, scalar(k)) end
  refuse(case, not op and o.init ~= nil, "init")
  local given = o.empty ~= o.empty and is_integer(k) and F64 or k
  local function total(segment)
    local counted = keep(segment, function(p)
      local v, w = x.values[p], y and y.values[p]
      return not (o.where and not o.where.values[(p - 1) % #o.where.values + 1] or
        o.skipnan and (v ~= v or w ~= w))
    end)
    local values, v = at(x.values, counted), nil
    if #counted == 0 and o.empty ~= nil then return o.empty ~= o.empty and NAN or convert(given, k, o.empty) end
    if op then
      v = fold(k, x.k, op, values, o.init)
      if v == nil and not among(op, "min max") then v = identity(k, op) end
    elseif among(name, "argmin argmax") then
      for _, p in ipairs(counted) do if not v or beats(x.k, name:sub(4), x.values[v], x.values[p]) then v = p end end
      if v and case.axis then v = (v - 1) // product(x.shape, case.axis + 1) % #segment + 1 end
    elseif among(name, "count distinct") then
      v = name == "count" and #values or #grouped {column(x.k, values, nil, "plain")}
    elseif among(name, "median quantile") then
      v = quantile(x.k, values, arguments[1] or 0.5)
    else
      v = moments(name, reals(x.k, values), y and reals(y.k, at(y.values, counted)), o.ddof)
    end
    if v ~= nil then return given ~= k and real(k, v) or v end
    refuse(case, not o.spread or #segment > 0, "nothing to reduce")
    return blank(k)
  end
  case.total = case.carry and total
  if o.spread then
    return call, arguments, result(given, by_position(case, function(segment)
      local v = total(segment)
      return fill(#segment, function() return v end)
    end), x.shape)
  end
  local totals = result(given, fill(#case.segments, function(s) return total(case.segments[s]) end),
    case.axis and with_extent(x.shape, case.axis))
  totals.single = case.segment == "none"
  return call, arguments, totals
end)

define("diff.sub diff.div diff.add diff.max diff.first diff.last diff.xor diff.function shift", "segments out carry",
  function(case, name, x, o)
  local k, op, n = x.k, name, #x.values
  if name == "shift" then
    local lag = random(-3, 3)
    case.carry, o.fill = nil, either(is_integer(k) and maybe(NAN, 6) or nil, maybe(scalar(k)))
    k = o.fill ~= o.fill and F64 or k
    return "shift", {lag}, result(k, by_position(case, function(segment)
      return fill(#segment, function(i)
        local v = either(x.values[segment[i - lag]], either(o.fill, blank(k)))
        return v ~= v and v or convert(k, x.k, v)
      end)
    end), x.shape)
  end
  if not among(name, "max first last") then
    if refuse(case, k.kind == "text", "text") or refuse(case, name == "xor" and k.float, "bitwise") then
      return "diff", {name == "function" and add or name}
    end
    k = numbers(k)
    if name == "function" then op, k = k == BOOL and function(a, b) return a and not b end or smooth, nil end
    k = not k and (x.k == BOOL and BOOL or is_half(x.k) and F32 or x.k.float and numbers(x.k) or I64)
      or name == "div" and not k.float and F64 or name ~= "xor" and k == BOOL and I64
      or name == "sub" and k.dtype:find "u" and KINDS["i" .. math.min(64, 2 * k.dtype:sub(2))] or k
  end
  o.side, o.lag, o.valid = maybe "right", maybe(random(3)), maybe(random(0, case.axis and x.shape[case.axis] or n), 6)
  o.edge, o.outside = maybe(scalar(k)), maybe(scalar(x.k), 4)
  refuse(case, o.outside ~= nil and o.by, "outside")
  refuse_carry(case, o.side or o.valid)
  local lag = (o.side and 1 or -1) * (o.lag or 1)
  return "diff", {op}, result(k, by_position(case, function(segment)
    return fill(#segment, function(i)
      local p, q = segment[i], segment[i + lag]
      local place, valid = case.axis and i or p, o.valid or case.axis and #segment or n
      local v, w = convert(k, x.k, x.values[p]), x.values[q]
      if place > valid then return v end
      if o.by and (q or 0) > valid or not o.by and (place + lag < 1 or place + lag > valid) then w = o.outside end
      if w == nil then return either(o.edge, v) end
      return combine(k, op, v, convert(k, x.k, w))
    end)
  end), x.shape)
end)

define("fillnan.value fillnan.forward fillnan.backward fillnan.linear", "segments out", function(case, name, x, o)
  local how = name
  if name == "value" then how = either(maybe(beside(x, x.k)), scalar(x.k)) end
  if refuse(case, x.k.kind == "text", "text") then return "fillnan", {"forward"} end
  o.limit, o.on = maybe(random(2)), name == "linear" and maybe(draw_times(case), 2) or nil
  if x.k.kind == "date" and name == "linear" then case.slack = x.k.finest and 1e-3 or 1 end
  return "fillnan", {how}, result(x.k, by_position(case, function(segment)
    local values, seen = at(x.values, segment), 0
    return fill(#segment, function(i)
      if values[i] == values[i] then return values[i] end
      local a, b = i, i
      while values[a] ~= values[a] do a = a - 1 end
      while values[b] ~= values[b] do b = b + 1 end
      seen = seen + 1
      if (name == "value" and seen or name == "backward" and b - i or i - a) > (o.limit or INF) then return NAN end
      if name == "value" then return type(how) == "table" and how.values[segment[i]] or how end
      if name ~= "linear" then return values[name == "forward" and a or b] or NAN end
      if not (values[a] and values[b]) then return NAN end
      local function time(j) return o.on and o.on.values[segment[j]] or j end
      if time(i) == time(a) or values[a] == values[b] then return values[a] end
      if time(i) == time(b) then return values[b] end
      if math.abs(values[a]) == INF or math.abs(values[b]) == INF then return values[a] + values[b] end
      return values[a] + (values[b] - values[a]) * (time(i) - time(a)) / (time(b) - time(a))
    end)
  end), x.shape)
end)

define("sort argsort rank top", "segments out", function(case, name, x, o)
  local shape = case.axis and x.shape
  local function position(p)
    return case.axis and (p - 1) // product(shape, case.axis + 1) % shape[case.axis] + 1 or p
  end
  if name == "top" then
    local count, best = random(0, 4), {}
    o.smallest = maybe(true)
    shape = shape and with_extent(shape, case.axis, math.min(count, shape[case.axis]))
    local places = shape and lines(shape, case.axis)
    for s, segment in ipairs(case.segments) do
      for i, p in ipairs(order(x.k, x.values, segment, not o.smallest)) do
        if i <= count then best[places and places[s][i] or #best + 1] = p end
      end
    end
    local tops = result(x.k, at(x.values, best), shape)
    shape = case.axis and x.shape
    return name, {count}, tops, result(I64, fill(#best, function(i) return position(best[i]) end), tops.shape)
  end
  o.descending, o.ties = maybe(true), name == "rank" and pick {"first", "min", "dense"} or nil
  return name, {}, result(name == "sort" and x.k or I64, by_position(case, function(segment)
    local sorted, ranks, rank = order(x.k, x.values, segment, o.descending), {}, 0
    if name == "sort" then return at(x.values, sorted) end
    if name == "argsort" then return fill(#sorted, function(i) return position(sorted[i]) end) end
    for i, p in ipairs(sorted) do
      if o.ties == "first" or i == 1 or not tied(x.values[p], x.values[sorted[i - 1]]) then
        rank = o.ties == "dense" and rank + 1 or i
      end
      ranks[p] = rank
    end
    return at(ranks, segment)
  end), shape)
end)

--- These take `axis` or nothing. Gives the lines of the input, and a function for the shape with another width.
local function along(case, x, o)
  case.axis = #x.shape > 0 and maybe(random(#x.shape), 2) or nil
  o.axis = case.axis
  local shape, axis = case.axis and x.shape or {#x.values}, case.axis or 1
  return lines(shape, axis), shape[axis], function(k, width, fn)
    local changed, values = with_extent(shape, axis, width), {}
    for s, line in ipairs(lines(changed, axis)) do for i, p in ipairs(line) do values[p] = fn(s, i) end end
    return result(k, values, changed)
  end
end

local function index_kind() return KINDS[pick(words "i64 i64 i32 u16 i16 u64")] end

define("gather", "out", function(case, _, x, o)
  local rows, width, shaped = along(case, x, o)
  local count, k = random(0, 5), x.k
  o.bounds, o.fill = width == 0 and "skip" or maybe(pick {"skip", "clamp", "wrap"}, 2), maybe(scalar(k))
  local each = case.axis and #x.shape > 1 and maybe(true, 2)
  local indices = fill(math.max(#rows, 1), function()
    return fill(count, function() return o.bounds and random(0, width + 1) or random(width) end)
  end)
  local map = each and shaped(index_kind(), count, function(s, i) return indices[s][i] end) or
    column(index_kind(), indices[1])
  return "gather", {map}, shaped(k, count, function(s, i)
    local index = indices[each and s or 1][i]
    index = o.bounds == "clamp" and math.max(1, math.min(width, index)) or
      o.bounds == "wrap" and (index - 1) % width + 1 or index
    return either(x.values[rows[s][index]], either(o.fill, blank(k)))
  end)
end)

define("scatter.last scatter.first scatter.add scatter.mul scatter.min scatter.max scatter.xor scatter.function", "",
  function(case, name, x, o)
  local rows, width, shaped = along(case, x, o)
  local slots, op, k = random(4), operator(case, name, x.k)
  local map = column(index_kind(), fill(width, function() return random(slots) end))
  o.op, o.where = op or name == "function" and add or name, maybe(column(BOOL, draw(BOOL, width)))
  if not op then return "scatter", {map, slots} end
  local target = maybe(shaped(k, slots, function() return scalar(k) end), 2)
  if target then target.form = pick(FORMS) else o.fill = maybe(scalar(k)) end
  refuse(case, target and #x.values > 0 and x.k.kind ~= k.kind, "cannot be written")
  local old = target and lines(target.shape, case.axis or 1)
  return "scatter", {map, target or slots}, shaped(k, slots, function(s, slot)
    local hits = keep(range(width), function(i) return map.values[i] == slot and (not o.where or o.where.values[i]) end)
    local start = o.fill
    if target then start = target.values[old[s][slot]] end
    return either(fold(k, x.k, op, at(x.values, at(rows[s], hits)), start), either(identity(k, op), blank(k)))
  end)
end)

define("select", "", function(case, _, x, o)
  local rows, width, shaped = along(case, x, o)
  local mask = case.axis and column(BOOL, draw(BOOL, width)) or beside(x, BOOL)
  local kept = keep(range(width), function(i) return mask.values[i] end)
  if case.axis or random(3) > 1 then
    return "select", {mask}, shaped(x.k, #kept, function(s, i) return x.values[rows[s][kept[i]]] end)
  end
  o.out, o.out_count = maybe(#x.shape == 1 and x) or column(x.k, draw(x.k, width + random(0, 1))), column(I64, {0})
  return "select", {mask}, result(x.k,
    fill(#o.out.values, function(i) return either(x.values[kept[i]], o.out.values[i]) end))
end)

define("concat", "", function(case, _, x, o)
  local rows, width, shaped = along(case, x, o)
  local more = random(0, 2)
  local y = shaped(x.k.kind == "date" and KINDS[pick(words "seconds gaps ms ns")] or x.k, more,
    function() return false end)
  y.values, y.form = draw(y.k, #y.values), pick(FORMS)
  local others = lines(y.shape, case.axis or 1)
  return "concat", {y}, shaped(x.k, width + more, function(s, i)
    return either(x.values[rows[s][i]], y.values[others[s][i - width]])
  end)
end)

define("search", "", function(case, _, x, o)
  local rows, _, shaped = along(case, x, o)
  if x.form == "constant" then x.form = "plain" end
  case.segments, o.side = rows, maybe "right"
  x.values = by_position(case, function(row) return at(x.values, order(x.k, x.values, row)) end)
  local count = random(0, 3)
  local sought = shaped(x.k, count, function() return pick(x.k.pool) end)
  local places = lines(sought.shape, case.axis or 1)
  refuse(case, x.k.kind == "text", "text")
  return "search", {sought}, shaped(I64, count, function(s, i)
    local v = sought.values[places[s][i]]
    return 1 + #keep(at(x.values, rows[s]), function(w) return before(x.k, w, v) or o.side and tied(w, v) end)
  end)
end)

--- A kind whose values can be compared with those of k.
local function comparable(k)
  return pick(keep(KINDS, function(other)
    return other.kind == k.kind and (other.dtype == "u64") == (k.dtype == "u64")
  end))
end

define("lookup.exact lookup.before lookup.after join", "", function(_, name, x, o)
  local k = comparable(x.k)
  local keys, lefts, rights = column(k, draw(k, random(0, 6))), {}, {}
  if name == "join" then o.how = maybe "left" else o.match = name end
  for i, v in ipairs(x.values) do
    local best, found = 0, #rights
    for j, w in ipairs(keys.values) do
      local equal, other = number(v) == number(w), keys.values[best]
      if name == "join" and equal then lefts[#lefts + 1], rights[#rights + 1] = i, j end
      if name == "exact" and equal and best == 0 or
        name == "before" and (equal or less(k, w, v)) and (best == 0 or not less(k, w, other)) or
        name == "after" and (equal or less(k, v, w)) and (best == 0 or less(k, w, other)) then best = j end
    end
    if name ~= "join" or o.how and #rights == found then lefts[#lefts + 1], rights[#rights + 1] = i, best end
  end
  if name == "join" then return name, {keys}, result(I64, lefts), result(I64, rights) end
  local found = result(I64, rights)
  found.any_shape = true
  return "lookup", {keys}, found
end)

define("unique runs expand heads tails copy", "", function(_, name, x)
  local values, n = x.values, #x.values
  if name == "copy" then return name, {}, result(x.k, values, x.shape) end
  if among(name, "heads tails") then
    local flags = result(BOOL, fill(n, function(i) return values[i] ~= values[name == "heads" and i - 1 or i + 1] end))
    flags.any_shape = true
    return name, {}, flags
  elseif name == "expand" then
    local counts, repeated = beside(x, index_kind(), fill(n, function() return random(0, 2) end)), {}
    for i = 1, n do for _ = 1, counts.values[i] do repeated[#repeated + 1] = values[i] end end
    return name, {counts}, result(x.k, repeated)
  end
  local parts = name == "unique" and grouped {x} or cut(n, function(i) return values[i] ~= values[i - 1] end)
  return name, {}, result(x.k, fill(#parts, function(s) return values[parts[s][1]] end)),
    name == "runs" and result(I64, fill(#parts, function(s) return #parts[s] end)) or nil
end)

local function each_element(x, k, fn)
  return result(k, fill(#x.values, function(i) return fn(x.values[i], i) end), x.shape)
end

define("eq ne lt ge minimum maximum where assign", "", function(case, name, x)
  local k = (#name == 2 or x.k.kind == "date") and comparable(x.k) or x.k
  local width = x.shape[#x.shape]
  local y = pick {beside(x, k), column(k, draw(k, 1), {}), width and column(k, draw(k, width)) or nil}
  local mask = name == "where" and beside(x, BOOL)
  case.first, case.writes = mask, name == "assign"
  return name, {y}, each_element(x, #name == 2 and BOOL or x.k, function(v, i)
    local w = y.values[(i - 1) % #y.values + 1]
    if #name == 2 then
      local equal = number(v) == number(w)
      return name == "eq" and equal or name == "ne" and not equal or name == "lt" and less(k, v, w)
        or name == "ge" and (equal or less(k, w, v))
    end
    if name == "assign" or mask and not mask.values[i] then return w elseif mask then return v end
    return combine(k, name:sub(1, 3), v, w)
  end)
end)

local ROUNDED = {
  tanh = function(v) return v > 20 and 1 or v < -20 and -1 or 1 - 2 / (math.exp(2 * v) + 1) end, atan = math.atan,
  asin = math.asin, acos = math.acos, log2 = function(v) return math.log(v, 2) end,
  log1p = function(v) return math.log(1 + v) end, expm1 = function(v) return math.exp(v) - 1 end,
  erf = function(v)
    if math.abs(v) > 4 then return v < 0 and -1 or 1 end
    local sum, term = 0, v
    for n = 0, 80 do sum, term = sum + term / (2 * n + 1), -term * v * v / (n + 1) end
    return sum * 2 / math.sqrt(math.pi)
  end,
}

define("tanh atan asin acos log2 log1p expm1 erf isnan isinf popcount", "", function(case, name, x)
  if refuse(case, x.k.kind == "text", "text") or refuse(case, name == "popcount" and x.k.float, ".") then
    return name, {}
  end
  local k = ROUNDED[name] and (x.k.float and numbers(x.k) or F64) or name ~= "popcount" and BOOL or x.k == BOOL and I64
  return name, {}, each_element(x, k or numbers(x.k), function(v)
    if ROUNDED[name] then return ROUNDED[name](real(x.k, v)) end
    if name ~= "popcount" then return name == "isnan" and v ~= v or name == "isinf" and math.abs(number(v)) == INF end
    local bits = 0
    for bit = 0, (x.k.dtype:match "%d+" or 1) - 1 do bits = bits + (number(v) >> bit & 1) end
    return bits
  end)
end)

-- Oslo is an hour ahead, and two from 01:00 UTC on the day after DAY.
define("truncate date", "", function(case, name, x, o)
  if refuse(case, x.k.kind == "text", "text") or refuse(case, x.k == BOOL, "seconds") then return name, {"day"} end
  if x.k.kind == "number" then
    local tame = keep(x.k.pool, function(v) return v ~= v or math.abs(real(x.k, v)) < 1e5 end)
    x.values = fill(#x.values, function() return x.form == "constant" and tame[1] or pick(tame) end)
  end
  o.zone = maybe("Europe/Oslo", 2)
  local function offset(t) return not o.zone and 0 or t >= DAY + 90000 and 7200 or 3600 end
  local unit = name == "date" and pick(words "year month day wday yday hour min sec") or
    pick {"hour", "day", "week", "month", 300}
  return name, {unit}, each_element(x, name == "truncate" and KINDS.gaps or x.k.float and F64 or I64, function(v)
    if v ~= v then return v end
    local t = math.floor(number(v))
    local clock = t + offset(t)
    if name == "date" then return os.date("!*t", clock)[unit] end
    local parts = os.date("!*t", clock)
    clock = clock - clock % (unit == 300 and 300 or unit == "hour" and 3600 or 86400)
    clock = clock - 86400 * (unit == "week" and (parts.wday + 5) % 7 or unit == "month" and parts.day - 1 or 0)
    return clock - offset(clock - offset(t))
  end)
end)

---- Running a cell ----

local function spell(value)
  if getmetatable(value) == Column then
    return ("%s %s %s %s"):format(value.form, value.k.name, spell(value.shape), spell(value.values))
  end
  if type(value) ~= "table" then return type(value) == "string" and ("%q"):format(value) or tostring(value) end
  local parts = fill(math.min(#value, 16), function(i) return spell(value[i]) end)
  for key, v in pairs(value) do if type(key) == "string" then parts[#parts + 1] = key .. " = " .. spell(v) end end
  return "{" .. table.concat(parts, ", ") .. "}"
end

--- The arrays for all columns within a value. With `part`, for those positions of the columns that go with the input.
local function realize(value, built, part)
  if type(value) ~= "table" then return value end
  if getmetatable(value) ~= Column then
    local copy = {}
    for key, v in pairs(value) do copy[key] = realize(v, built, part) end
    return copy.groups and gpu.groups(copy.groups) or copy
  end
  local whole = not part or #value.values ~= part.of
  built[value] = built[value] or build(whole and value or column(value.k, at(value.values, part)))
  return built[value]
end

local function compare(case, want, got)
  local k, values = want.k, {got}
  if type(got) == "userdata" then
    if (got.kind ~= k.kind or k.kind == "number" and got.dtype ~= k.dtype) and not (case.carry and #got == 0) then
      return ("gives %s %s, not %s"):format(got.kind, got.dtype, k.name)
    end
    if not want.any_shape and spell(got.shape or {#got}) ~= spell(want.shape) then
      return ("gives the shape %s, not %s"):format(spell(got.shape or {#got}), spell(want.shape))
    end
    values = got:totable()
  elseif not want.single then
    return "gives " .. tostring(got)
  end
  local digits = (is_half(k) or is_half(case.x.k)) and 2e-2 or k == F32 and 1e-5 or k.kind == "date" and 1e-15 or 1e-9
  for i = 1, math.max(#values, #want.values) do
    local v, w = values[i], want.values[i]
    local near = (k.float or k.kind == "date") and type(v) == "number" and type(w) == "number" and
      (math.abs(v - w) <= digits * (math.abs(w) + case.scale) + (case.slack or 0) and math.abs(w) < INF or
        k == KINDS.f16 and math.abs(w) > 65504 and v == w * INF)
    if not (tied(v, w) or near) then
      return ("gives %s at %d, not %s: %s against %s"):format(v, i, w, spell(values), spell(want.values))
    end
  end
end

--- Sets the option `out`, to new arrays or to one that the call reads.
local function choose_out(case, wants)
  local x, want, outs = case.x, wants[1], {}
  local inputs = keep({x, case.options.runs or case.options.by or case.options.on or case.options.where},
    function(input)
    return input.k == want.k and spell(input.shape) == spell(want.shape)
  end)
  for r, w in ipairs(wants) do
    local k = w.k.kind == "date" and KINDS[pick(words "seconds gaps ms")] or w.k
    if w.k == F32 or w.k.dtype == "i32" and w.k.kind == "number" then k = maybe(F64) or k end
    outs[r] = r == 1 and case.out == "aliased" and inputs[#inputs > 0 and random(#inputs)] or
      column(k, draw(k, #w.values), maybe(w.shape, 2))
    wants[r] = result(k == F64 and outs[r].k or w.k, w.values, outs[r].shape)
    if k ~= w.k and k == F64 then case.slack = 1e-5 end
  end
  case.options.out = outs[2] and outs or outs[1]
end

local function call(case, name, arguments, built, part)
  local all = {case.x, table.unpack(arguments)}
  if case.first then table.insert(all, 1, case.first) end
  all = realize(all, built, part)
  local options = realize(case.options, built, part)
  options.carry = case.carry or nil
  if next(options) then all[#all + 1] = options end
  return pcall(gpu[name], table.unpack(all))
end

local function judge(case, ok, problem)
  if ok then return case.refusals[1] and "is not refused for " .. case.refusals[1] end
  for _, pattern in ipairs {case.may_refuse or "^$", table.unpack(case.refusals)} do
    if tostring(problem):find(pattern) then return end
  end
  return "is refused: " .. tostring(problem)
end

local function run_chunks(case, name, arguments, want)
  local n, done = #case.x.values, 0
  for chunk = 1, 4 do
    local part = fill(chunk == 4 and n - done or random(0, n - done), function(i) return done + i end)
    part.of, done = n, done + #part
    local expected = result(want.k, at(want.values, part))
    if case.total then
      case.refusals, case.may_refuse = {}, nil
      local total = case.total(range(done))
      if #part == 0 then case.may_refuse, case.refusals = case.refusals[1] or case.may_refuse, {} end
      expected = result(want.k, fill(case.options.spread and #part or 1, function() return total end))
      expected.single = true
    end
    case.options.out = case.out and maybe(column(want.k, draw(want.k, #expected.values)), 2)
    local out = case.options.out
    if out and #out.values == n and #part ~= n then case.options.out = nil end
    local ok, got = call(case, name, arguments, {}, part)
    local problem = judge(case, ok, got) or ok and compare(case, expected, got)
    if problem then return ("in chunk %d, of %d up to %d, %s"):format(chunk, #part, done, problem) end
    if not ok then return end
  end
end

local function run(operation, k, layout, segment, seed)
  math.randomseed(seed)
  local form, shape = table.unpack(layout)
  local x = column(k, draw(k, product(shape)), shape, form)
  if #x.values > 20 and (operation.variant == "mul" and k.float or operation.variant == "function" and is_half(k)) then
    x.values = fill(#x.values, function() return k.kind == "date" and NAN or pick {1.0, -1.0} end)
  end
  if form == "constant" then x.values = fill(#x.values, function() return x.values[1] end) end
  local case = {operation = operation, x = x, segment = segment[1], refusals = {}, scale = 1}
  local refusal
  case.options, case.segments, refusal, case.axis = segment[2](x, #x.values)
  refuse(case, refusal, refusal)
  case.out = operation.out and maybe(pick {"new", "aliased"}, 2)
  case.carry = operation.carry and maybe({}, among(segment[1], "none runs heads every") and 3 or 20)
  local planned = {operation.plan(case, operation.variant, x, case.options)}
  local name, arguments, wants = planned[1], planned[2], {table.unpack(planned, 3)}
  for _, v in ipairs(k.kind ~= "text" and among(operation.variant, "mean cov quantile median") and x.values or {}) do
    if math.abs(real(k, v)) < INF then case.scale = math.max(case.scale, math.abs(real(k, v))) end
  end
  local problem, ok
  if case.carry and #case.refusals == 0 then
    problem, ok = run_chunks(case, name, arguments, wants[1]), true
  else
    if case.out and wants[1] and not refusal then choose_out(case, wants) end
    local built = {}
    local got = {call(case, name, arguments, built)}
    ok = table.remove(got, 1)
    problem = judge(case, ok, got[1])
    for r, want in ipairs(ok and not problem and wants or {}) do problem = problem or compare(case, want, got[r]) end
    for described, array in pairs(built) do
      local written = ok and (described == case.options.out_count or array == got[1] or array == got[2])
      local changed = not problem and not written and compare(case, described, array)
      problem = problem or changed and "changes an operand, which " .. changed
    end
  end
  local inputs = (case.first and spell(case.first) .. ", " or "") .. spell(x)
  return problem and ("%s\n    gpu.%s(%s, %s, %s)%s"):format(problem, name, inputs,
    spell(arguments), spell(case.options), case.carry and " with a carry" or ""), not ok
end

local cells = {}
for _, operation in ipairs(OPERATIONS) do
  for s = 1, operation.segments and #SEGMENTS or 1 do cells[#cells + 1] = {operation, SEGMENTS[s]} end
end

local cross = {size = #cells * #KINDS * #LAYOUTS}

--- Runs the cell that has this turn, from 0 up to the size, in a scrambled order. Each round draws other options.
--- Gives what is wrong, if anything, and whether the call was rightly refused.
function cross.run(turn, round)
  local cell = turn * 100003 % cross.size
  local operation, segment = table.unpack(cells[cell % #cells + 1])
  local k, layout = KINDS[cell // #cells % #KINDS + 1], LAYOUTS[cell // #cells // #KINDS + 1]
  return run(operation, k, layout, segment, round * cross.size + cell)
end

return cross
