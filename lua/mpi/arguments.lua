-- A call's arguments: lists become arrays, and the ranks make sure that they mean the same call.

local forms = require "mpi.forms"
local gpu = require "gpulua"
local ranks = require "mpi.ranks"

local arguments = {}

---@param value any
---@return boolean
function arguments.is_array(value) return getmetatable(value) == "gpulua.array" end

local is_array = arguments.is_array

---@param list any[]
---@param change fun(item: any, index: integer): any
---@return any[]
function arguments.each(list, change)
  local changed = {}
  for index, item in pairs(list) do changed[index] = change(item, index) end
  return changed
end

--- A copy, in which the names that follow are left out.
---@param options any
---@param ... string
---@return table
function arguments.without(options, ...)
  if options ~= nil and type(options) ~= "table" then ranks.fail("the options must be a table, not %s", options) end
  local copy = arguments.each(options or {}, function(value) return value end)
  for _, name in ipairs {...} do copy[name] = nil end
  return copy
end

--- A copy of a script's options. The whole is flat, so an axis would not be that of a part's shape.
---@param given any
---@return table
function arguments.options(given)
  local options = arguments.without(given)
  if options.axis ~= nil then ranks.fail "'axis' cannot be used across ranks" end
  return options
end

--- A list becomes an array; all else stays.
---@param value any
---@return any
function arguments.operand(value) return type(value) == "table" and gpu.array(value) or value end

---@param value any
---@param what string
---@return gpulua.Array
function arguments.array(value, what)
  value = arguments.operand(value)
  if not is_array(value) then ranks.fail("%s must be an array or a list, not %s", what, value) end
  return value
end

--- One column of keys or several, as a list of our own.
---@param value any
---@param what string
---@return gpulua.Array[]
function arguments.keys(value, what)
  local is_several = type(value) == "table" and (type(value[1]) == "table" or type(value[1]) == "userdata")
  return arguments.each(is_several and value or {value or false}, function(key) return arguments.array(key, what) end)
end

--- Until the call ends, new arrays go beside the first array among the values.
---@param ... any
---@return string?
function arguments.take_device(...)
  for _, value in ipairs {...} do
    if is_array(value) then return gpu.device(value.device) end
  end
end

---@param value any an array must be that long
---@param what string
---@param length integer
function arguments.expect_length(value, what, length)
  if not is_array(value) or #value == length then return end
  ranks.fail("%s has length %d, but %d is needed", what, #value, length)
end

--- A mask that also leaves out the NaN and the gaps of `x`.
---@param x gpulua.Array
---@param where gpulua.Array?
---@return gpulua.Array?
function arguments.where_known(x, where)
  if not x.dtype:find "f" then return where end
  return where and gpu.where(where, ~x:isnan(), false) or ~x:isnan()
end

--- Puts the values in words, in a fixed order, and notes where the arrays are.
---@param values table
---@param places {holder: table, key: any}[]
---@return string
local function describe(values, places)
  local keys = {}
  for key in pairs(values) do keys[#keys + 1] = key end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  return table.concat(arguments.each(keys, function(key)
    local value = values[key]
    local words
    if is_array(value) then
      places[#places + 1], words = {holder = values, key = key}, "array"
    elseif type(value) == "table" then
      words = "{" .. describe(value, places) .. "}"
    else
      words = type(value) == "function" and "function" or value ~= value and "nan" or tostring(value)
    end
    return type(key) == "string" and key .. " = " .. words or words
  end), ", ")
end

--- Where each rank's part lies in the whole.
---@class gpulua.mpi.Layout
---@field lengths integer[]
---@field before integer[] how many elements precede it
---@field total integer

---@param lengths integer[]
---@return gpulua.mpi.Layout
function arguments.layout(lengths)
  local layout = {lengths = lengths, before = {}, total = 0}
  for rank, length in ipairs(lengths) do layout.before[rank], layout.total = layout.total, layout.total + length end
  return layout
end

--- The form of the parts that have elements, or else of the first. That of dates holds the dates of every part.
---@param all table[] every rank's arguments
---@param k integer
---@return gpulua.mpi.Form
local function common_form(all, k)
  local found = 1
  for rank = #all, 1, -1 do found = all[rank].lengths[k] > 0 and rank or found end
  local form = all[found].forms[k]
  for rank, call in ipairs(all) do
    local other = call.forms[k]
    if other.name ~= form.name and call.lengths[k] > 0 then
      ranks.fail("an array is %s on rank %d, but %s on rank %d", form.name, found - 1, other.name, rank - 1)
    elseif other.decimals and form.decimals then
      form.decimals, form.gaps = math.max(form.decimals, other.decimals), form.gaps or other.gaps
    end
  end
  return form
end

--- Fails unless all ranks have the same arguments, but for their arrays' lengths and elements. Those arrays are
--- replaced by flat ones of the same form on all ranks, which are only for reading.
---@param values table of our own, as are the tables in it
---@return table<gpulua.Array, gpulua.mpi.Layout>
function arguments.agree(values)
  local places, layouts = {}, {}
  local words = ("%s(%s)"):format(ranks.call, describe(values, places))
  local arrays = arguments.each(places, function(place) return place.holder[place.key] end)
  local all = ranks.share {words = words, forms = arguments.each(arrays, forms.of),
                           lengths = arguments.each(arrays, function(x) return #x end)}
  for rank, call in ipairs(all) do
    if call.words ~= all[1].words then
      ranks.fail("the calls differ: rank 0 has %s, and rank %d has %s", all[1].words, rank - 1, call.words)
    end
  end
  for k, place in ipairs(places) do
    local x, own, form = arrays[k], forms.of(arrays[k]), common_form(all, k)
    if own.name ~= form.name then
      x = forms.array({}, form)
    elseif x.shape or own.decimals ~= form.decimals or own.gaps ~= form.gaps then
      x = gpu.concat(x, forms.array({}, form))
    end
    place.holder[place.key] = x
    layouts[x] = arguments.layout(arguments.each(all, function(call) return call.lengths[k] end))
  end
  return layouts
end

--- The results, stored, or else `out`, which is written only once every rank has its results.
---@param results gpulua.Array[]
---@param out gpulua.Array[]? a zip's may have gaps
---@return gpulua.Array ...
function arguments.deliver(results, out)
  for k, target in pairs(out or {}) do
    if not results[k] then ranks.fail("out has an entry %s, but the last column is number %d", k, #results) end
    if not is_array(target) then ranks.fail("out must be an array, not %s", target) end
    arguments.expect_length(target, "out", #results[k])
    -- On a copy, since even a write of nothing may change the unit of dates.
    if #target > 0 then target:copy():slice(1, 0):copy():assign(results[k]:slice(1, 0)) end
  end
  for _, result in ipairs(results) do result:eval() end
  if not out then return table.unpack(results) end
  ranks.agree()
  for k, target in pairs(out) do
    if #target > 0 then target:assign(results[k]) end
  end
  return table.unpack(out, 1, #results)
end

return arguments
