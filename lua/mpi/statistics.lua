-- Means, variances and standard deviations, as reductions of other columns.

local arguments = require "mpi.arguments"
local gpu = require "gpulua"
local ranks = require "mpi.ranks"

--- Reduces columns in the place of a part's own, to arrays.
---@alias gpulua.mpi.Reduce fun(op: string|function, ...: gpulua.Array): gpulua.Array, gpulua.Array, ...

--- Chan's formulas, as in core/ops/statistics.c. A row is a count, a sum of squared deviations, a pivot, and the mean
--- less that pivot.
local function merge(count, squares, pivot, mean, more, more_squares, other_pivot, other_mean)
  local step, share = (other_pivot - pivot) + (other_mean - mean), more / (count + more)
  return count + more, squares + more_squares + step * step * count * share, pivot, mean + step * share
end

---@param reduce gpulua.mpi.Reduce
---@param x gpulua.Array
---@param ids gpulua.Array? of groups
---@return gpulua.Array counts, gpulua.Array squares of the deviations from the mean, summed
local function find_moments(reduce, x, ids)
  local ones, zeros = gpu.full(#x, 1.0), x - x -- or NaN, which an infinity must give too
  if not ids then return reduce(merge, ones, zeros, x, zeros) end
  -- Sums by groups are exact, so two rounds of them give the same bits with any number of ranks.
  local counts, sums = reduce("add", ones, x)
  local deviations = x - (sums / counts):gather(ids)
  local rests, squares = reduce("add", deviations, deviations * deviations)
  return counts, gpu.maximum(squares - rests * (rests / counts), 0)
end

---@param part gpulua.mpi.Part
---@param reduce_part fun(part: gpulua.mpi.Part): ...
---@return gpulua.Array|number
return function(part, reduce_part)
  local given, x = part.options, part.columns[1]
  local trial = arguments.without(given)
  trial.every = 1
  local model = part:try("reduce", trial)[1]
  if model.kind == "date" then ranks.fail "across ranks, a mean takes only numbers" end
  local where = given.skipnan and arguments.where_known(x, given.where) or given.where
  local function reduce(op, ...)
    local options = {where = where, empty = arguments.each({...}, function() return 0 end),
                     associative = op == merge or nil, serial = given.serial}
    return table.unpack(arguments.each({reduce_part(part:with({...}, op, options))}, function(total)
      return arguments.is_array(total) and total or gpu.array {total}
    end))
  end

  local counts, results
  if part.op == "mean" then
    -- As in one process, the sum is in the result's type, but halves add as f32.
    counts, results = reduce("add", gpu.full(#x, 1), x:cast(model.dtype == "f64" and "f64" or "f32"))
    results = results:cast "f64" / counts
  else
    counts, results = find_moments(reduce, x:cast "f64", part.groups and part.groups.ids)
    local freedom = counts - (given.ddof or 1)
    results = gpu.where(freedom:gt(0), part.op == "std" and (results / freedom):sqrt() or results / freedom, 0 / 0)
  end
  results = gpu.where(counts:gt(0), results, given.empty and given.empty[1] or 0 / 0):cast(model.dtype):eval()
  return (part.groups or part.heads) and results or results[1]
end
