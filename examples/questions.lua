-- The ten group-by questions of db-benchmark, on a table that it makes itself. Each answer is timed and checked.
--
--   gpulua examples/questions.lua [ROWS]
--
-- scripts/bench requires this file for the same questions.
local gpu = require "gpulua"

---@alias Columns table<string, any>

-- ---- The table ----

---@param rows integer
---@return Columns
local function make_table(rows)
  local many, seed = math.max(1, rows // 100), 0
  local function integers(count, least, greatest)
    seed = seed + 1
    return gpu.random(count, {seed = seed, min = least, max = greatest, dtype = "i32"}):eval()
  end
  -- The labels come in no order, as they would from a file.
  local function text(format, count)
    local labels = {}
    for k = 1, count do labels[k] = format:format(k * 2654435761 % count + 1) end
    return gpu.array(labels):gather(integers(rows, 1, count)):eval()
  end
  return {
    id1 = text("id%03d", 100), id2 = text("id%03d", 100), id3 = text("id%010d", many),
    id4 = integers(rows, 1, 100), id5 = integers(rows, 1, 100), id6 = integers(rows, 1, many),
    v1 = integers(rows, 1, 5), v2 = integers(rows, 1, 15), v3 = (integers(rows, 0, 100000000) / 1e6):eval(),
  }
end

-- ---- Plain loops, to check against ----

local function sum(list)
  local total = 0
  for _, value in ipairs(list) do total = total + value end
  return total
end

local function mean(list) return sum(list) / #list end

local function covariance(xs, ys)
  local total, x_mean, y_mean = 0.0, mean(xs), mean(ys)
  for i, x in ipairs(xs) do total = total + (x - x_mean) * (ys[i] - y_mean) end
  return total / (#xs - 1)
end

local function sorted(list)
  table.sort(list)
  return list
end

local function median(list) return (sorted(list)[(#list + 1) // 2] + list[#list // 2 + 1]) / 2 end

-- ---- The questions ----

---@class Question
---@field label string
---@field by string[] the keys
---@field answer fun(t: Columns, g: any): Columns the values for the groups `g`, and the keys if a group has more rows
---@field expect fun(t: table<string, number[]>): table<string, number|number[]> the same, from one group's lists

---@type Question[]
local questions = {
  {
    label = "sum by id1", by = {"id1"},
    answer = function(t, g) return {v1 = t.v1:sum {by = g}} end,
    expect = function(t) return {v1 = sum(t.v1)} end,
  },
  {
    label = "sum by id1, id2", by = {"id1", "id2"},
    answer = function(t, g) return {v1 = t.v1:sum {by = g}} end,
    expect = function(t) return {v1 = sum(t.v1)} end,
  },
  {
    label = "sum, mean by id3", by = {"id3"},
    answer = function(t, g) return {v1 = t.v1:sum {by = g}, v3 = t.v3:mean {by = g}} end,
    expect = function(t) return {v1 = sum(t.v1), v3 = mean(t.v3)} end,
  },
  {
    label = "three means by id4", by = {"id4"},
    answer = function(t, g) return {v1 = t.v1:mean {by = g}, v2 = t.v2:mean {by = g}, v3 = t.v3:mean {by = g}} end,
    expect = function(t) return {v1 = mean(t.v1), v2 = mean(t.v2), v3 = mean(t.v3)} end,
  },
  {
    label = "three sums by id6", by = {"id6"},
    answer = function(t, g) return {v1 = t.v1:sum {by = g}, v2 = t.v2:sum {by = g}, v3 = t.v3:sum {by = g}} end,
    expect = function(t) return {v1 = sum(t.v1), v2 = sum(t.v2), v3 = sum(t.v3)} end,
  },
  {
    label = "median, std by id4, id5", by = {"id4", "id5"},
    answer = function(t, g) return {median = t.v3:median {by = g}, std = t.v3:std {by = g}} end,
    expect = function(t) return {median = median(t.v3), std = math.sqrt(covariance(t.v3, t.v3))} end,
  },
  {
    label = "max less min by id3", by = {"id3"},
    answer = function(t, g) return {range = t.v1:max {by = g} - t.v2:min {by = g}} end,
    expect = function(t) return {range = sorted(t.v1)[#t.v1] - sorted(t.v2)[1]} end,
  },
  {
    label = "top two by id6", by = {"id6"},
    answer = function(t, g)
      local v3, rows = t.v3:top(2, {by = g})
      return {id6 = t.id6:gather(rows), v3 = v3}
    end,
    expect = function(t) return {v3 = {sorted(t.v3)[#t.v3], t.v3[#t.v3 - 1]}} end,
  },
  {
    label = "corr^2 by id2, id4", by = {"id2", "id4"},
    answer = function(t, g) return {r2 = t.v1:corr(t.v2, {by = g}) ^ 2} end,
    expect = function(t)
      return {r2 = covariance(t.v1, t.v2) ^ 2 / (covariance(t.v1, t.v1) * covariance(t.v2, t.v2))}
    end,
  },
  {
    label = "sum, count by all six", by = {"id1", "id2", "id3", "id4", "id5", "id6"},
    answer = function(t, g) return {v3 = t.v3:sum {by = g}, count = g.counts} end,
    expect = function(t) return {v3 = sum(t.v3), count = #t.v3} end,
  },
}

-- Each question makes its own groups, and its answer is stored, with their keys.
---@param question Question
---@param t Columns
---@return Columns
local function ask(question, t)
  local keys = {}
  for k, name in ipairs(question.by) do keys[k] = t[name] end
  local g = gpu.groups(keys)
  local answer = question.answer(t, g)
  for k, name in ipairs(question.by) do answer[name] = answer[name] or g.keys[k] end
  for _, column in pairs(answer) do column:eval() end
  return answer
end

-- The columns, as lists, of those rows of `from` that have the keys of a row of the table.
local function rows_like(from, question, t, row)
  local mask
  for _, name in ipairs(question.by) do
    local same = from[name]:eq(t[name][row]):eval()
    mask = mask and (mask & same):eval() or same
  end
  local rows = mask:find()
  return setmetatable({}, {__index = function(lists, name)
    lists[name] = from[name]:gather(rows):totable()
    return lists[name]
  end})
end

-- Raises an error unless the groups of the first row and the last have the answers that plain loops give.
---@param question Question
---@param t Columns
---@param answer Columns
local function check(question, t, answer)
  for _, row in ipairs {1, #t.v1} do
    local found = rows_like(answer, question, t, row)
    for name, values in pairs(question.expect(rows_like(t, question, t, row))) do
      values = type(values) == "table" and values or {values}
      assert(#found[name] == #values, ("mismatch in the number of answers for row %d"):format(row))
      for i, value in ipairs(values) do
        local got = found[name][i]
        if not (math.abs(got - value) <= 1e-9 * math.max(1, math.abs(value)) or got ~= got and value ~= value) then
          error(("mismatch in %s for row %d: %s, and plain loops give %s"):format(name, row, got, value), 0)
        end
      end
    end
  end
end

if ... == "examples.questions" then
  return {make_table = make_table, questions = questions, ask = ask, check = check}
end

local rows = math.tointeger(tonumber(arg[1] or 1000000))
if not (rows and rows > 0) then
  io.stderr:write "usage: questions.lua [ROWS], above 0\n"
  os.exit(1)
end

local t = make_table(rows)
for number, question in ipairs(questions) do
  -- A GPU interprets a pass until it has proved hot. With GPULUA_TIER=compiled, the times are those of a long run.
  check(question, t, ask(question, t))
  local seconds, answer = gpu.time(ask, question, t)
  print(("%2d  %-24s %9d rows %9.2f ms"):format(number, question.label, #answer[question.by[1]], 1e3 * seconds))
end
print "All the answers that were checked are correct."
