-- This rank's part of a scan, a diff or a reduction: its columns, and its place among the whole's segments.

local arguments = require "mpi.arguments"
local gpu = require "gpulua"
local groups = require "mpi.groups"
local ranks = require "mpi.ranks"
local traffic = require "mpi.traffic"

local each, without = arguments.each, arguments.without

---@class gpulua.mpi.Part
---@field columns gpulua.Array[]
---@field is_zip boolean
---@field op string|function|nil
---@field options table without segments; init, empty and dtype are lists, as for a zip
---@field out gpulua.Array[]?
---@field layout gpulua.mpi.Layout
---@field carry table? the script's; with it, the segments are left in the options
---@field heads gpulua.Array? true where a segment of the whole starts
---@field groups gpulua.mpi.Groups?
local Part = {}
Part.__index = Part

local PER_COLUMN = {"init", "empty", "dtype", "out"}

--- The operation of one process.
---@param name string
---@param columns gpulua.Array[]
---@param options table
---@return any[]
function Part:call(name, columns, options)
  if self.is_zip then
    local zip = gpu.zip(table.unpack(columns))
    return {zip[name](zip, self.op, options)}
  end
  options = without(options)
  for _, option in ipairs(PER_COLUMN) do options[option] = options[option] and options[option][1] end
  return {gpu[name](columns[1], self.op, options)}
end

--- The same rows and segments, for another operation.
---@param columns gpulua.Array[]
---@param op string|function
---@param options table
---@return gpulua.mpi.Part
function Part:with(columns, op, options)
  return setmetatable({columns = columns, is_zip = true, op = op, options = options, layout = self.layout,
                       heads = self.heads, groups = self.groups}, Part)
end

---@param value any
---@return any
local function nothing_of(value)
  if type(value) == "table" then return each(value, nothing_of) end
  return arguments.is_array(value) and value:slice(1, 0) or value
end

--- The operation on no elements, which checks the options and gives the types.
---@param name string
---@param options table
---@return any[]
function Part:try(name, options) return self:call(name, nothing_of(self.columns), nothing_of(options)) end

---@param segments table one of runs, heads and every
function Part:find_segments(segments)
  local length, before, heads = #self.columns[1], self.layout.before[ranks.own], segments.heads
  gpu.segments(nothing_of(segments), 0)
  arguments.expect_length(heads, "heads", length)
  local offsets = gpu.range(before, before + length - 1)
  self.heads = (segments.every and offsets % math.tointeger(segments.every) or offsets):eq(0)
  if heads then self.heads = self.heads | heads end
  for _, key in ipairs(segments.runs or {}) do
    arguments.expect_length(key, "runs", length)
    local wide = traffic.widen(key, self.layout, 1)
    self.heads = self.heads | wide:heads():slice(#wide - length + 1)
  end
end

--- True where a segment of the whole ends. All ranks must ask.
---@return gpulua.Array?
function Part:find_tails()
  return self.heads and traffic.widen(self.heads, self.layout, 1, true):shift(-1, {fill = true}):slice(1, #self.heads)
end

--- Runs it on one rank after another, each with the carry of the one before. All get the last in `options.carry`.
---@param name string
---@param columns gpulua.Array[]
---@param options table of our own
---@param backwards boolean?
---@return gpulua.Array[]
function Part:call_in_turn(name, columns, options, backwards)
  local results
  for turn = 1, ranks.size do
    local rank = backwards and ranks.size + 1 - turn or turn
    if rank == ranks.own then results = self:call(name, columns, options) end
    options.carry = ranks.share(rank == ranks.own and options.carry or nil)[rank]
  end
  return results
end

--- Takes them out of the options.
---@param options table
---@return table
local function take_segments(options)
  if options.offsets ~= nil then ranks.fail "'offsets' cannot be used across ranks" end
  if options.by ~= nil and not (ranks.call == "reduce" and groups.state_of(options.by)) then
    ranks.fail "'by' cannot be used across ranks, but in mpi.reduce with the result of mpi.groups"
  end
  local segments = {every = options.every}
  if options.runs ~= nil then segments.runs = arguments.keys(options.runs, "runs") end
  if options.heads ~= nil then segments.heads = arguments.array(options.heads, "heads") end
  if options.by and next(segments) then ranks.fail("give at most one of '%s' and 'by'", (next(segments))) end
  options.runs, options.heads, options.every = nil, nil, nil
  return segments
end

---@param zip table
---@return gpulua.Array[]
local function columns_of(zip)
  local length
  for _, column in ipairs(zip) do length = arguments.is_array(column) and #column or length end
  for _, column in ipairs(zip) do arguments.expect_length(column, "a column", length) end
  return each(zip, function(column) return arguments.is_array(column) and column or gpu.full(length, column) end)
end

--- For `f(x [, op] [, options])`.
---@param x any
---@param op any
---@param given any
---@return gpulua.mpi.Part
return function(x, op, given)
  if type(op) == "table" and given == nil then op, given = nil, op end
  local is_zip = getmetatable(x) == "gpulua.zip"
  arguments.take_device(table.unpack(is_zip and x or {x}))
  local columns, options = is_zip and columns_of(x) or {arguments.array(x, "the input")}, arguments.options(given)
  for _, name in ipairs(PER_COLUMN) do
    local value = options[name]
    if value ~= nil and type(value) ~= "table" and #columns > 1 then
      ranks.fail("%s must be a list, with an entry for each column", name)
    end
    if value ~= nil then options[name] = is_zip and type(value) == "table" and without(value) or {value} end
  end
  options.init = options.init and each(options.init, arguments.operand)
  options.where = arguments.operand(options.where)
  local segments, carry = take_segments(options), options.carry
  if carry ~= nil and type(carry) ~= "table" then ranks.fail("carry must be a table, not %s", carry) end
  options.carry = carry and {}
  local out = options.out and without(options.out)
  local by = groups.state_of(options.by)
  options.by = by and tostring(options.by)
  local layouts = arguments.agree {columns, op, options, segments}
  for _, init in pairs(options.init or {}) do arguments.expect_length(init, "init", #columns[1]) end
  arguments.expect_length(options.where, "where", #columns[1])

  local part = setmetatable({columns = columns, is_zip = is_zip, op = op, options = options, out = out}, Part)
  part.layout, part.groups, options.out, options.by = layouts[columns[1]], by, nil, nil
  if carry then
    part.carry, options.runs, options.heads, options.every = carry, segments.runs, segments.heads, segments.every
  elseif next(segments) then
    part:find_segments(segments)
  end
  return part
end
