-- Groups of the whole, and reductions by them. Each rank reduces its own rows, and all reduce those totals again.

local arguments = require "mpi.arguments"
local exact_sums = require "mpi.sums"
local gpu = require "gpulua"
local ranks = require "mpi.ranks"
local traffic = require "mpi.traffic"

local each = arguments.each

local groups = {}

---@class gpulua.mpi.Groups
---@field whole gpulua.Groups of every rank's different keys
---@field counts gpulua.Array
---@field ids gpulua.Array of this rank's elements

---@type table<table, gpulua.mpi.Groups>
local states = setmetatable({}, {__mode = "k"})

local Groups = {__metatable = "gpulua.mpi.groups"}

function Groups:__len() return #states[self].whole end

function Groups:__tostring() return ("mpi.groups[%d]"):format(#self) end

function Groups.__newindex() error("groups cannot be changed", 2) end

---@param field any
---@return any
function Groups:__index(field)
  if field == "keys" then return states[self].whole.keys end
  if field == "counts" or field == "ids" then return states[self][field]:copy() end
  error(("groups have no field '%s'; they have keys, counts and ids"):format(field), 2)
end

---@param value any
---@return gpulua.mpi.Groups?
function groups.state_of(value) return states[value] end

---@param keys any
---@return table
function groups.new(keys)
  keys = arguments.keys(keys, "a key")
  arguments.take_device(table.unpack(keys))
  arguments.agree(keys)
  local own = gpu.groups(keys)
  local counts, layout = traffic.gather_all(own.counts)
  local whole = gpu.groups(each(own.keys, function(key) return (traffic.gather_all(key)) end))
  local before, made = layout.before[ranks.own], setmetatable({}, Groups)
  states[made] = {whole = whole, counts = counts:sum {by = whole}:eval(),
                  ids = whole.ids:slice(before + 1, before + #own):gather(own.ids):eval()}
  return made
end

--- Every rank's rows, or fewer that reduce to the same, and their groups.
---@param x gpulua.Array numbers of the result's type, text or dates
---@param op string
---@param ids gpulua.Array
---@return gpulua.Array, gpulua.Array
local function share_totals(x, op, ids)
  -- A product of floats over one part may be out of range where no result is.
  if not (op == "mul" and x.dtype:find "f") then
    local own = gpu.groups(ids)
    x, ids = x:reduce(op, {by = own, dtype = x.kind == "number" and x.dtype or nil}), own.keys[1]
  end
  return traffic.gather_all(x), (traffic.gather_all(ids))
end

--- Likewise for a sum of floats, with a row for each group that has any.
---@param x gpulua.Array
---@param ids gpulua.Array
---@param count integer
---@param init any one more addend
---@return gpulua.Array, gpulua.Array
local function share_sums(x, ids, count, init)
  local used = traffic.gather_all(ids:unique()):unique()
  if init ~= nil and ranks.own == 1 then
    x, ids = gpu.concat(x, gpu.full(count, init, x.dtype)), gpu.concat(ids, gpu.range(1, count))
  end
  return exact_sums(x, ids, count):gather(used), used
end

---@param x gpulua.Array
---@param op string
---@param state gpulua.mpi.Groups
---@param options table for that column
---@param model gpulua.Array of the result
---@return gpulua.Array
local function reduce_column(x, op, state, options, model)
  local count, ids, where = #state.whole, state.ids, options.where
  if count == 0 then return model end
  if options.skipnan then where = arguments.where_known(x, where) end
  if where then x, ids = x:select(where), ids:select(where) end
  local dtype = x:slice(1, 0):reduce(op, {every = 1, dtype = options.dtype})
  dtype = dtype.kind == "number" and dtype.dtype or nil
  if dtype then x = x:cast(dtype) end
  local last = {dtype = dtype, init = options.init, empty = options.empty}
  if op == "add" and x.dtype:find "f" then
    x, ids = share_sums(x, ids, count, last.init)
    last.init = nil
    if last.empty == nil then last.empty = options.init end
  else
    x, ids = share_totals(x, op, ids)
  end
  -- A row for each group that does not count lets one process's rules decide what those without any get.
  local blanks = x:gather(gpu.zeros(count, "i64"), {bounds = "skip", fill = x.kind == "date" and 0 or nil})
  last.by, last.where = gpu.concat(ids, gpu.range(1, count)), gpu.range(1, #x + count):le(#x)
  return gpu.concat(x, blanks):reduce(op, last)
end

---@param part gpulua.mpi.Part with groups
---@return gpulua.Array ...
function groups.reduce(part)
  local op, given, state = part.op or "add", part.options, assert(part.groups)
  if type(op) ~= "string" or given.serial then
    ranks.fail "across ranks, 'by' takes a named operator, and is not serial"
  end
  arguments.expect_length(state.ids, "by", #part.columns[1])
  local trial = arguments.without(given)
  trial.by = state.ids
  local models = part:try("reduce", trial)
  return arguments.deliver(each(part.columns, function(x, k)
    local options = {where = given.where, skipnan = given.skipnan}
    for _, name in ipairs {"init", "empty", "dtype"} do options[name] = (given[name] or {})[k] end
    return reduce_column(x, op --[[@as string]], state, options, models[k])
  end))
end

return groups
