-- Steps on text. The oracle works on places in WORDS, which is in byte order and has the default fill at 0, while each
-- array that is uploaded has labels of its own.
local calls = require "spec.support.steps.calls"
local data = require "spec.support.data"
local operands = require "spec.support.steps.operands"
local oracle = require "spec.support.oracle"
local gpu = require("spec.support").gpu

local WORDS = {[0] = "", "10", "9", "Z", "a", "a\0b", "ab", "b", "south", "z", "é"}

local OPERATORS = {"first", "last", "min", "max"}

local text = {}

local function labelled(variable)
  variable.memory.words = WORDS
  return variable
end

local function make(p, ...) return labelled(calls.make(p, ...)) end

local function word(p)
  local place = p:random(#WORDS + 1) - 1
  return p.argument(("%q"):format(WORDS[place]), WORDS[place], function() return place end)
end

local function upload(p)
  local low, strings = p:random(#WORDS - 2) - 1, {}
  local model = data.between("i32", p.length + p.MARGIN, low, low + 3)
  for i = 1, #model do strings[i] = WORDS[model[i]] end
  p:note("v%d = text[%d] of the words %d to %d", #p.lines + 1, #model, low, low + 3)
  local whole = labelled(p:variable(gpu.array(strings), model))
  p:set_aside(whole)
  return p:keep(p:part_of(whole, p:maybe(true)))
end

function text.any(p)
  if #p.texts == 0 or p:random(4) == 1 then return upload(p) end
  return p:maybe(p.texts[#p.texts]) or p:pick(p.texts)
end
local any = text.any

local function any_or_word(p) return p:maybe(true) and any(p) or word(p) end

local function fitted(p, x) return calls.fitted(p, x, any(p)) end

local function gather_arguments(p, x)
  local map, options = operands.indexing(p)
  options.fill = p:maybe(word(p))
  return x, map, options
end

local function scan_arguments(p, x)
  local options = operands.any_segments(p, operands.scan_options(p))
  if options.exclusive or p:maybe(true) then options.init = any_or_word(p) end
  return x, p:pick(OPERATORS), options
end

-- Two labels merge.
local function relabel(p)
  local from, to = p:random(#WORDS), p:random(#WORDS)
  return labelled(p:call_against(function(x)
    return oracle.build("i32", #x, function(i) return x[i] == from and to or x[i] end)
  end, "relabel", any(p), {[WORDS[from]] = WORDS[to]}))
end

text.recipes = {
  relabel,
  function(p) return p:maybe(true) and p:view("reverse", any(p)) or make(p, "copy", any(p)) end,
  function(p) return make(p, "gather", gather_arguments(p, any(p))) end,
  function(p)
    local x, map, options = gather_arguments(p, any(p))
    options.op = p:maybe "first"
    return make(p, "scatter", x, map, p.length, options)
  end,
  function(p) return make(p, "shift", any(p), p:pick {1, -33}, operands.segmented(p, {fill = p:maybe(word(p))})) end,
  function(p) return make(p, "where", operands.mask(p), any_or_word(p), any_or_word(p)) end,
  function(p) return make(p, "scan", scan_arguments(p, any(p))) end,
  function(p) return make(p, "sort", any(p)) end,
  function(p) return fitted(p, make(p, "select", any(p), operands.mask(p))) end,
  function(p) return fitted(p, make(p, "runs", any(p))) end,
  function(p) return fitted(p, make(p, "expand", any(p), p:call("mod", operands.integers(p, p:any()), 3))) end,
  function(p) return fitted(p, labelled(calls.reduce_segments(p, any(p), p:pick(OPERATORS), word(p)))) end,
  function(p) return make(p, "reduce", any(p), p:pick(OPERATORS), calls.spreading(p, word(p))) end,
  function(p) return labelled(p:call(p:pick {"minimum", "maximum"}, any(p), any_or_word(p))) end,
  -- These lead back to numbers.
  function(p) return p:call(p:pick {"eq", "ne", "lt", "ge"}, any(p), any_or_word(p)) end,
  function(p) return calls.make(p, "lookup", any(p), p:view("slice", any(p), 1, 5)) end,
  function(p) return calls.make(p, "scan", p.keys, "add", {[p:pick {"runs", "by"}] = any(p)}) end,
}

text.writes = {
  function(p, target) calls.assign(p, target, any(p)) end,
  function(p, target) calls.assign(p, calls.overlapping(p, target)) end,
  function(p, target)
    local value = word(p)
    calls.write_element(p, target, value.array, value.model())
  end,
  function(p, target) calls.with_out(p, target, "gather", gather_arguments(p, p:maybe(target) or any(p))) end,
  function(p, target) calls.with_out(p, target, "scan", scan_arguments(p, p:maybe(target) or any(p))) end,
  function(p, target) calls.with_out(p, target, "shift", p:maybe(target) or any(p), -1, {fill = p:maybe(word(p))}) end,
  function(p, target) calls.scatter_into(p, target, any_or_word(p), p:maybe(p:pick(OPERATORS))) end,
  function(p, target)
    calls.with_out(p, target, "reduce", p:maybe(target) or any(p), p:pick(OPERATORS), calls.spreading(p, word(p)))
  end,
}

return text
