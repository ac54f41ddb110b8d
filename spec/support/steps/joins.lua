-- Lookups and joins, whose results are set aside, and selections of several columns.
local check = require "spec.support.check"
local joins = require "spec.support.joins"
local operands = require "spec.support.steps.operands"
local oracle = require "spec.support.oracle"
local text = require "spec.support.steps.text"

local function numbers(p) return p:call("cast", p:any(), p:pick {"i16", "i64", "f64"}) end

-- One side is short, since the oracle and the result of a join grow with the product of the two lengths.
local function sides(p)
  local long, short = {}, {}
  for k = 1, p:random(2) do
    local any = p:random(4) == 1 and text.any or numbers
    long[k] = any(p)
    short[k] = p:view("slice", p:maybe(long[k]) or any(p), 1, 5)
  end
  if p:maybe(true) then return long, short end
  return short, long
end

return {
  function(p)
    local left, right = sides(p)
    local options = {match = p:maybe(p:pick {"before", "after"})}
    -- The oracle's differences of i64 could wrap.
    local is_narrow = left[#left].dtype == "i16" and right[#right].dtype == "i16"
    options.within = options.match and is_narrow and p:maybe(p:pick {0, 3, 1000}) or nil
    p:set_aside(p:call_against(joins.lookup, "lookup", left, right, options))
  end,
  function(p)
    local left, right = sides(p)
    local options = {how = p:maybe "left"}
    local expected, maps = {p:predict(joins.join, left, right, options)}, {p:issue("join", left, right, options)}
    for k = 1, 2 do p:set_aside(p:variable(maps[k], expected[k])) end
  end,
  function(p)
    local columns, mask = {p:any(), p:any()}, operands.mask(p)
    for k, kept in ipairs {p:issue("select", columns, mask)} do
      local x, flags = p.values(columns[k]), p.values(mask)
      local model = oracle.build(x.dtype, 0)
      for i = 1, #x do model[#model + 1] = flags[i] == 1 and x[i] or nil end
      check.same(kept, model)
    end
  end,
  function(p)
    local source, mask = p:any(), operands.mask(p)
    local x, flags = p.values(source), p.values(mask)
    local out, count = p:issue("copy", source):reshape {#x}, p:issue("full", 1, -1)
    local model, kept = oracle.build(x.dtype, #x, function(i) return x[i] end), 0
    for i = 1, #x do
      if flags[i] == 1 then kept, model[kept + 1] = kept + 1, x[i] end
    end
    check.same(p:issue("select", source, mask, {out = out, out_count = count}), model)
    check.same(count, oracle.build("i64", 1, function() return kept end))
  end,
}
