local examples = require "spec.support.examples"
local support = require "spec.support"
local gpu = support.gpu

package.path = package.path .. ";./lua/?.lua"
local reference = require "reference.entries"

local function sorted(list)
  table.sort(list)
  return list
end

local function objects()
  return {array = gpu.array {1}, zip = gpu.zip {1}, stream = gpu.stream(), task = gpu.spawn(function() end),
          channel = gpu.channel(), writer = gpu.writer "/dev/null", frame = gpu.record(function() end),
          gpu = gpu, ["gpu.pool"] = gpu.pool}
end

describe("the example of", function()
  local has_duckdb = pcall(gpu.write_parquet, support.folder() .. "/x", {x = {1}})
  for _, entry in ipairs(reference) do
    local declare = support.given(has_duckdb or not entry.name:find "parquet", "libduckdb is missing")
    declare(entry.name .. " gives the results shown", function() examples.run {entry.example} end)
  end
end)

describe("the reference", function()
  it("has one entry for each public function, and no other", function()
    local public, listed, all = {}, {}, objects()
    local function add(prefix, functions)
      for name, value in pairs(functions) do
        if type(value) == "table" then add(name .. ".", value) else public[#public + 1] = prefix .. name end
      end
    end
    add("", gpu)
    for owner, object in pairs(all) do
      local metatable = owner ~= "array" and owner ~= "gpu" and debug.getmetatable(object)
      if metatable then add(owner .. ":", metatable.methods or metatable.__index) end
    end
    for _, entry in ipairs(reference) do
      if entry.forms[1] and entry.forms[1].parameters then listed[#listed + 1] = entry.name end
    end
    assert.are.same(sorted(public), sorted(listed))
  end)

  it("shows as methods of arrays exactly those that are", function()
    local x, methods, listed = gpu.array {1}, {}, {}
    for name, value in pairs(gpu) do methods[name] = x[name] == value or nil end
    for _, entry in ipairs(reference) do
      for _, form in ipairs(entry.forms) do
        if form.owner == "array" and form.parameters then listed[form.member] = true end
      end
    end
    assert.are.same(methods, listed)
  end)

  it("points to pages that exist", function()
    for _, entry in ipairs(reference) do assert.is_truthy(support.read("docs/" .. entry.topic.page):find "^# ") end
  end)

  it("is what the generated files hold", function()
    for path, text in pairs(require "scripts.generators") do
      assert(support.read(path) == text, path .. " is out of date; run scripts/reference")
    end
  end)
end)

describe("the options of", function()
  local SAMPLES = {integer = 1, number = 1, Scalar = 1, Dtype = "i64", Operator = "add", ["function"] = math.abs}

  -- What the form raises with those options; they are one argument too many where it shows none.
  local function refusal(form, options)
    local owner, arguments = objects()[form.owner], {}
    if not form.owner:find "^gpu" then arguments[1] = owner end
    for _, parameter in ipairs(form.parameters) do
      if parameter.name == "options" then break end
      local sample = parameter.name == "path" and support.folder() .. "/file" or SAMPLES[parameter.type:match "^%w*"]
      arguments[#arguments + 1] = sample or parameter.type == "Columns" and {a = gpu.array {1}} or gpu.array {1}
    end
    arguments[#arguments + 1] = options
    local ok, message = pcall(owner[form.member], table.unpack(arguments))
    return ok and "" or message
  end

  -- The error for a name that resembles no option lists them all.
  local function accepted(form)
    local message, names = refusal(form, {["????????"] = true}), {}
    assert(message ~= "", "an unknown option is ignored")
    for name in (message:match "unknown option .*%(of (.*)%)" or ""):gmatch "[^, ]+" do
      names[#names + 1] = name
    end
    return sorted(names)
  end

  for _, entry in ipairs(reference) do
    for _, form in ipairs(entry.forms) do
      -- A call's form for tables has its options in prose, and in the spec of tables.
      local is_for_tables = form ~= entry.forms[1] and form.text:find "%(t, "
      if form.parameters and not form.text:find "%.%.%.%)" and not is_for_tables then
        it(form.text .. " are those that it accepts", function()
          local listed = {}
          for i, option in ipairs(entry.options) do listed[i] = option.name end
          assert.are.same(accepted(form), sorted(listed))
          assert.are.equal(#listed > 0, form.text:find "options" ~= nil)
        end)
      end
    end
  end
end)
