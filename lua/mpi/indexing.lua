-- Gather and scatter. Each rank sorts its indices by the rank that owns them, and sends each owner its own.

local arguments = require "mpi.arguments"
local gpu = require "gpulua"
local ranks = require "mpi.ranks"
local traffic = require "mpi.traffic"

local without = arguments.without

local indexing = {}

--- The positions in the whole that the map names, and 0 for those that are skipped.
---@param map gpulua.Array
---@param before integer how many indices the earlier ranks have
---@param total integer
---@param options table
---@return gpulua.Array
local function resolve(map, before, total, options)
  local slots = gpu.range(1, total):gather(map, {base = options.base, bounds = options.bounds, where = options.where})
  local ok, message = pcall(slots.eval, slots)
  if ok then return slots end
  local function in_whole(position) return ("at position %d is outside"):format(before + tonumber(position)) end
  error(tostring(message):gsub("at position (%d+) is outside", in_whole), 0)
end

---@class gpulua.mpi.Requests
---@field order gpulua.Array the positions of the map that are used, by owner and then in order
---@field sent integer[]
---@field received integer[]
---@field slots gpulua.Array the positions in this rank's part that the ranks name, in the order of the whole map

---@param slots gpulua.Array
---@param layout gpulua.mpi.Layout of the array that they are in
---@return gpulua.mpi.Requests
local function send_requests(slots, layout)
  -- The owner's number in the list of ranks. A narrow type sorts faster.
  local owners = (gpu.array(layout.before):search(slots) - 1):cast(ranks.size < 256 and "u8" or "u32"):eval()
  local sent = gpu.scatter(1, owners, ranks.size, {op = "add", bounds = "skip"}):totable()
  local order = owners:argsort():slice(#slots - arguments.layout(sent).total + 1)
  local received = traffic.announce(sent)
  local asked = traffic.exchange(slots:gather(order), sent, received)
  return {order = order, sent = sent, received = received, slots = asked - layout.before[ranks.own]}
end

---@param x any
---@param map any
---@param given any
---@return gpulua.Array
function indexing.gather(x, map, given)
  arguments.take_device(x, map)
  local options, out = arguments.options(given), given and given.out ~= nil and {given.out} or nil
  local call = {arguments.array(x, "the input"), arguments.array(map, "the map"), options}
  options.where = arguments.operand(options.where)
  local layouts = arguments.agree(call)
  x, map = call[1], call[2]
  x:gather(map:slice(1, 0), without(options, "where", "out"))

  local requests = send_requests(resolve(map, layouts[map].before[ranks.own], layouts[x].total, options), layouts[x])
  local answers = traffic.exchange(x:gather(requests.slots), requests.received, requests.sent)
  -- Without a fill, dates would get room for gaps, even if no position can be skipped.
  if x.kind == "date" and not options.where and options.bounds ~= "skip" then options.fill = options.fill or 0 end
  return arguments.deliver({answers:scatter(requests.order, #map, {fill = options.fill, any_order = true})}, out)
end

--- The first ranks get one more than the others.
---@param length integer
---@return gpulua.mpi.Layout
local function even_layout(length)
  local lengths = {}
  for rank = 1, ranks.size do lengths[rank] = length // ranks.size + (rank <= length % ranks.size and 1 or 0) end
  return arguments.layout(lengths)
end

---@param values any
---@param map any
---@param target any
---@param given any
---@return gpulua.Array
function indexing.scatter(values, map, target, given)
  arguments.take_device(values, map, target)
  local is_new, options = not arguments.is_array(target), arguments.options(given)
  if is_new and not (type(target) == "number" and math.tointeger(target) and target >= 0) then
    ranks.fail("the target must be an array or a length, not %s", target)
  end
  local call, out = {arguments.operand(values), arguments.array(map, "the map"), target, options}, {target}
  options.where = arguments.operand(options.where)
  local layouts = arguments.agree(call)
  values, map, target = call[1], call[2], call[3]
  local layout = layouts[target] or even_layout(math.tointeger(target) --[[@as integer]])
  local rest, has_values = without(options, "where", "base", "bounds"), arguments.is_array(values)
  arguments.expect_length(values, "the array of values", #map)
  local nothing = has_values and values:slice(1, 0) or values
  gpu.scatter(nothing, map:slice(1, 0), is_new and 0 or target:slice(1, 0):copy(), without(options, "where"))

  local requests = send_requests(resolve(map, layouts[map].before[ranks.own], layout.total, options), layout)
  if has_values then values = traffic.exchange(values:gather(requests.order), requests.sent, requests.received) end
  if is_new then return gpu.scatter(values, requests.slots, layout.lengths[ranks.own], rest) end
  -- Another rank may yet lack memory, or meet a fault in a function.
  return arguments.deliver({gpu.scatter(values, requests.slots, target:copy(), rest)}, out)
end

return indexing
