-- Scans and reductions. Each rank reduces its last segment to one row, and those rows stand in for the parts.

local arguments = require "mpi.arguments"
local forms = require "mpi.forms"
local gpu = require "gpulua"
local groups = require "mpi.groups"
local new_part = require "mpi.part"
local ranks = require "mpi.ranks"
local reduce_statistic = require "mpi.statistics"

local each, without = arguments.each, arguments.without

local totals = {}

local IS_STATISTIC = {mean = true, var = true, std = true}

--- A rank's last segment, as far as that rank has it.
---@class gpulua.mpi.Digest
---@field head integer where it starts; 0 if that is on an earlier rank
---@field row any[]? its total; none if there is nothing to reduce
---@field init any[]? the elements that arrays of inits have at its start

--- The forms of the totals, and the option `dtype` that keeps them so. Dates and text keep theirs without one.
---@param part gpulua.mpi.Part
---@return gpulua.mpi.Form[], string[]?
local function forms_of_totals(part)
  local given = part.options
  local models = part:try("scan", {dtype = given.dtype, skipnan = given.skipnan, serial = given.serial,
                                   associative = given.associative})
  local dtypes = each(models, function(x) return x.dtype end)
  for _, x in ipairs(models) do dtypes = x.kind == "number" and dtypes or part.options.dtype end
  return each(models, forms.of), dtypes
end

--- Whether no total can stand in for a part, so that the ranks must take turns. A product of floats over one part may
--- be out of range where no result is.
---@param part gpulua.mpi.Part
---@param models gpulua.mpi.Form[]
---@return boolean
local function takes_turns(part, models)
  local has_floats = false
  for _, form in ipairs(models) do has_floats = has_floats or form.name:find "f" ~= nil end
  if type(part.op) == "function" then return part.options.serial == true end
  return has_floats and (part.op == "mul" or part.options.serial == true and (part.op or "add") == "add")
end

--- A sum of a whole array starts from 0.0, but a segment's and a scan's keep the sign of -0.0.
---@param part gpulua.mpi.Part
---@param columns gpulua.Array[] not empty
---@param options table of our own
---@return any[]
local function total_of(part, columns, options)
  -- Spread, it is an array, in which dates are exact.
  return each(part:call("reduce", columns, options), function(total, k)
    total, options.every = forms.element(total, 1), #columns[1]
    local lacks_sign = (part.op or "add") == "add" and math.type(total) == "float" and total == 0
    return lacks_sign and forms.element(part:call("reduce", columns, options)[k], 1) or total
  end)
end

---@param heads gpulua.Array?
---@return integer where the last segment starts; 0 if that is on an earlier rank
local function last_head(heads) return heads and gpu.range(1, #heads):max {where = heads, init = 0} or 0 end

---@param part gpulua.mpi.Part
---@param columns gpulua.Array[]
---@param heads gpulua.Array?
---@param options table dtype, and maybe init and where
---@return gpulua.mpi.Digest[] every rank's
local function share_digests(part, columns, heads, options)
  local length, head = #columns[1], last_head(heads)
  local first = math.max(head, 1)
  local digest, where = {head = head}, options.where and options.where:slice(first)
  if length > 0 and (not where or where:any()) then
    local last = each(columns, function(x) return x:slice(first) end)
    digest.row = total_of(part, last, {dtype = options.dtype, where = where, spread = true,
                                       associative = part.options.associative})
    digest.init = each(options.init or {}, function(x) return arguments.is_array(x) and forms.element(x, first) end)
  end
  return ranks.share(digest)
end

--- The rows of the segment that is open after the first `count` digests, as columns, and its init.
---@param digests gpulua.mpi.Digest[]
---@param count integer
---@param models gpulua.mpi.Form[]
---@return gpulua.Array[], any[]?
local function open_rows(digests, count, models)
  local open = {}
  for rank = 1, count do
    if digests[rank].head > 0 then open = {} end
    open[#open + 1] = digests[rank].row and digests[rank]
  end
  return each(models, function(form, k)
    return forms.array(each(open, function(digest) return digest.row[k] end), form)
  end), open[1] and open[1].init
end

--- The earlier ranks' rows are one chunk, and this rank's part is the next.
---@param part gpulua.mpi.Part
---@return gpulua.Array[]
function totals.scan(part)
  local options, columns, heads, own = without(part.options, "reverse"), part.columns, part.heads, ranks.own
  part:try("scan", part.options)
  local backwards, models, dtypes = part.options.reverse, forms_of_totals(part)
  local function turned(value)
    if type(value) == "table" then return each(value, turned) end
    return backwards and arguments.is_array(value) and value:reverse() or value
  end
  if backwards then heads, own = turned(part:find_tails()), ranks.size + 1 - own end
  columns, options.init = turned(columns), turned(options.init)
  options.dtype, options.heads, options.carry = dtypes, heads, {}
  -- A total that is NaN would be skipped too, so none can stand in for a part.
  if options.skipnan or IS_STATISTIC[part.op] or takes_turns(part, models) then
    return turned(part:call_in_turn("scan", columns, options, backwards))
  end

  local digests = share_digests(part, columns, heads, options)
  if backwards then digests = each(digests, function(_, rank) return digests[ranks.size + 1 - rank] end) end
  local rows, inits = open_rows(digests, own - 1, models)
  if inits then
    local earlier = without(options)
    earlier.heads = heads and gpu.full(#rows[1], false)
    earlier.init = options.init and each(options.init, function(x, k)
      return arguments.is_array(x) and forms.array({inits[k]}, forms.of(x)):reshape {} or x
    end)
    part:call("scan", rows, earlier)
  end
  return turned(part:call("scan", columns, options))
end

---@param part gpulua.mpi.Part with segments
---@return integer how many elements are in segments that end on this rank
local function count_closed(part)
  local tails = assert(part:find_tails())
  return #tails > 0 and (tails[#tails] and #tails or math.max(last_head(part.heads) - 1, 0)) or 0
end

--- The segments that end on this rank, of which the first may have begun on others.
---@param part gpulua.mpi.Part
---@param digests gpulua.mpi.Digest[]
---@param models gpulua.mpi.Form[]
---@param options table
---@return gpulua.Array[]
local function reduce_segments(part, digests, models, options)
  local heads, length, where = assert(part.heads), count_closed(part), options.where
  local rows = open_rows(digests, length > 0 and not heads[1] and ranks.own - 1 or 0, models)
  local function joined(front, x) return gpu.concat(front, x:slice(1, length)) end
  options.heads = joined(gpu.full(#rows[1], false), heads)
  options.where = where and joined(gpu.full(#rows[1], true), where)
  return part:call("reduce", each(part.columns, function(x, k)
    return joined(rows[k], rows[k].kind == "number" and x:cast(models[k].name) or x)
  end), options)
end

--- Each rank hands on the total of the segment that it leaves open, which is the next one's init.
---@param part gpulua.mpi.Part
---@param options table
---@return any[]
local function reduce_in_turn(part, options)
  local heads, length, where = part.heads, #part.columns[1], options.where
  local function reduce(first, last, open, segments)
    local own = without(options, open and "empty" or "where")
    own.init, own.where = open or own.init, where and where:slice(first, last)
    own.heads = segments and segments:slice(first, last)
    return part:call("reduce", each(part.columns, function(x) return x:slice(first, last) end), own)
  end
  local open, before
  for rank = 1, ranks.size do
    if rank == ranks.own then
      local head = last_head(heads)
      local first = math.max(head, 1)
      before, open = length > 0 and not (heads and heads[1]) and open or nil, head == 0 and open or nil
      if length > 0 and (not where or where:slice(first):any()) then open = reduce(first, length, open) end
    end
    open = ranks.share(rank == ranks.own and open or nil)[rank]
  end
  if not heads then return open or reduce(1, 0) end
  local closed = count_closed(part)
  if not before or closed == 0 then return {arguments.deliver(reduce(1, closed, nil, heads))} end
  local continued = gpu.range(0, length - 1):min {where = heads, init = length}
  local first, rest = reduce(1, continued, before, heads), reduce(continued + 1, closed, nil, heads)
  return {arguments.deliver(each(first, function(x, k) return gpu.concat(x, rest[k]) end))}
end

---@param part gpulua.mpi.Part
---@return any ...
local function reduce_part(part)
  if IS_STATISTIC[part.op] then return reduce_statistic(part, reduce_part) end
  if part.groups then return groups.reduce(part) end
  local options, models, dtypes = without(part.options, "skipnan"), forms_of_totals(part)
  options.dtype = dtypes
  -- A total that is NaN must not be skipped too, so a mask takes the place of `skipnan`.
  for _, x in ipairs(part.options.skipnan and part.columns or {}) do
    if #part.columns > 1 and type(part.op) ~= "function" then
      ranks.fail "'skipnan' on a zip needs a function across ranks; reduce each column by itself"
    end
    options.where = arguments.where_known(x, options.where)
  end
  if takes_turns(part, models) then return table.unpack(reduce_in_turn(part, options)) end
  local digests = share_digests(part, part.columns, part.heads, {dtype = dtypes, where = options.where})
  if part.heads then return arguments.deliver(reduce_segments(part, digests, models, options)) end
  return table.unpack(part:call("reduce", (open_rows(digests, ranks.size, models)), without(options, "where")))
end

---@param ... any
---@return any ...
function totals.reduce(...)
  local part = new_part(...)
  local refused = part.carry and "carry" or part.out and "out" or part.options.spread and "spread"
  if refused then ranks.fail("'%s' cannot be used in a reduction across ranks", refused) end
  return reduce_part(part)
end

return totals
