-- Differences and windows look a fixed distance to one side. Each rank fetches that much of the whole, runs the
-- operation of one process, and keeps its own results.

local arguments = require "mpi.arguments"
local new_part = require "mpi.part"
local ranks = require "mpi.ranks"
local totals = require "mpi.totals"
local traffic = require "mpi.traffic"

local each, without = arguments.each, arguments.without

local neighbours = {}

--- The ranks' parts are chunks like any others.
---@param part gpulua.mpi.Part
---@param name string
---@return gpulua.Array ...
local function run_with_carry(part, name)
  part.options.carry = without(part.carry)
  local results = {arguments.deliver(part:call_in_turn(name, part.columns, part.options), part.out)}
  -- The script's carry changes only once no rank can fail.
  ranks.agree()
  for key, value in pairs(part.options.carry) do rawset(part.carry, key, value) end
  return table.unpack(results, 1, #part.columns)
end

---@param part gpulua.mpi.Part
---@param name string
---@param options table
---@param distance integer
---@param after boolean?
---@return gpulua.Array[]
local function run_widened(part, name, options, distance, after)
  local function widen(value)
    return arguments.is_array(value) and traffic.widen(value, part.layout, distance, after) or value
  end
  local columns, length = each(part.columns, widen), #part.columns[1]
  local added = after and 0 or #columns[1] - length
  options.heads, options.init = widen(part.heads), options.init and each(options.init, widen)
  if options.valid then
    options.valid = math.max(math.min(options.valid - part.layout.before[ranks.own] + added, #columns[1]), 0)
  end
  return each(part:call(name, columns, options), function(x) return x:slice(added + 1, added + length):copy() end)
end

--- Each element gets the init of its segment, which may have been read on another rank.
---@param part gpulua.mpi.Part
---@param init any
---@return any
local function spread(part, init)
  if not arguments.is_array(init) then return init end
  return totals.scan(part:with({init}, "first", {reverse = part.options.reverse}))[1]
end

---@param ... any
---@return gpulua.Array ...
function neighbours.scan(...)
  local part = new_part(...)
  if part.carry then return run_with_carry(part, "scan") end
  local options = part.options
  if options.on ~= nil then
    -- A window by time may reach back over any number of ranks.
    if options.reverse then ranks.fail "'on' cannot be used with 'reverse' across ranks" end
    options.heads, options.carry = part.heads, {}
    return arguments.deliver(part:call_in_turn("scan", part.columns, options), part.out)
  end
  if options.window == nil then return arguments.deliver(totals.scan(part), part.out) end
  part:try("scan", options)
  options.init = options.init and each(options.init, function(init) return spread(part, init) end)
  local results = run_widened(part, "scan", options, math.tointeger(options.window) --[[@as integer]], options.reverse)
  return arguments.deliver(results, part.out)
end

---@param ... any
---@return gpulua.Array ...
function neighbours.diff(...)
  local part = new_part(...)
  local options, valid, total = without(part.options, "valid"), part.options.valid, part.layout.total
  if part.is_zip then ranks.fail "the input must be an array, not a zip" end
  if part.carry then return run_with_carry(part, "diff") end
  part:try("diff", options)
  if valid ~= nil and not (type(valid) == "number" and valid % 1 == 0 and valid >= 0 and valid <= total) then
    ranks.fail("valid must be an integer from 0 to %d, not %s", total, valid)
  end
  options.valid = valid
  local lag = math.tointeger(options.lag or 1) --[[@as integer]]
  return arguments.deliver(run_widened(part, "diff", options, lag, options.side == "right"), part.out)
end

return neighbours
