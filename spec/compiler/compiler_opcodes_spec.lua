local support = require "spec.support"
local bytecode = dofile "lua/compiler/bytecode.lua"
local gpu = support.gpu

local OPCODE_COUNT = 83 -- NUM_OPCODES in Lua 5.4's lopcodes.h
local INPUT = {-7, 0, 1, 2, 5, 300}

local many_constants = {}
for i = 1, 1 << 17 do many_constants[i] = i + 0.5 end

-- Bodies of function(v, ...), which follow this.
local PRELUDE = "local k, t = 3, {4, 6, scale = 2, times = function(self, v) return self.scale * v end} "
                  .. "return function(v, ...)\n"
local COMPILED = {
  ["loads and arithmetic"] = [[
    local a, b, c, none = v, 2.0, 1e10, nil
    local yes, no, w = true, false, v | 1
    return a + 1 + c - 0.5 + (v - w) * v * 1.5 % 7 + v ^ 2 / 4 + b / w + v // 2 + v // w + v % w + v ^ (w - w) + -v,
           (v & 6 | 9) ~ 5 ~ (v >> 1) ~ (1 << v) ~ (v & w | v) ~ (v << w) ~ (w >> v) ~ ~v,
           not none and yes and not no]],
  ["tests"] = [[
    local w = v // 2
    local first = w > 0 and w
    local either = first or v
    if v == w or v < w - 2 or v + 300 <= w or v == 0.5 or v == 5 then either = either + 1 end
    return either, v < 1, v <= 1, v > 1, v >= 1, not first]],
  ["upvalues and fields"] = "return k + t[1] + t[k - 1] + t.scale + #t + t:times(v) + math.abs(v)",
  ["calls, closures and loops"] = [[
    local sum = 0
    local function add(n) sum = sum + n end
    local function second(...) local _, b = ...; return b end
    for i = 1, 3 do
      local function scaled() return i * v end
      add(scaled())
    end
    return second(0, sum)]],
  ["a constant among very many"] =
    "if t.never then t = {" .. table.concat(many_constants, ",") .. "} end return v + 0.25",
}
-- Each is refused on line 2, with these words.
local REFUSED = {
  ["counter = v"] = "assigning to a global or a field",
  ["t[v] = v"] = "assigning to a global or a field",
  ["t[1] = v"] = "assigning to a global or a field",
  ["local u = t; u.scale = v"] = "assigning to a global or a field",
  ["k = v"] = "assigning to an upvalue",
  ["return {v}"] = "a table constructor",
  ["return v .. v"] = "string concatenation",
  ["local c <close> = nil"] = "a to-be-closed variable",
  ["for _ in next, t do end"] = "a generic 'for' loop",
  ["for _ in ipairs(t) do end"] = "a C function (global 'ipairs')",
  ["return t[v]"] = "indexing a table with a key that varies",
  ["return t + v"] = "arithmetic on a table value (upvalue 't')",
  ["return '1' + v"] = "arithmetic on a string value",
  ["return t == t"] = "comparing a table value",
  ["return math.random()"] = "a C function (field 'random')",
  ["if v > 1000 then print(v) end"] = "a C function (global 'print')",
  ["local function f(n) return f(n) end return f(v)"] = "recursion",
  ["local f do local n = v; f = function() return n end end return f()"] = "a closure that outlives",
}

local function compile(body) return assert(load(PRELUDE .. body .. "\nend", "=body"))() end

describe("the compiler", function()
  for name, body in pairs(COMPILED) do
    it("compiles " .. name, function()
      local fn = compile(body)
      local results = {gpu.array(INPUT):map(fn)}
      for i, v in ipairs(INPUT) do
        local got = {}
        for k, result in ipairs(results) do got[k] = result[i] end
        assert.are.same({fn(v)}, got)
      end
    end)
  end

  for body, construct in pairs(REFUSED) do
    it("refuses " .. body, function()
      support.fails(function() gpu.map(compile(body), INPUT) end,
                    "compiler_opcodes_spec.lua:", "map: body:2: ", construct, "cannot be compiled")
    end)
  end

  it("meets every opcode in these cases", function()
    local seen = {}
    local function visit(prototype)
      for _, word in ipairs(prototype.code) do seen[word & 0x7F] = true end
      for _, child in pairs(prototype.children) do visit(child) end
    end
    for _, body in pairs(COMPILED) do visit(bytecode.read(string.dump(compile(body)))) end
    for body in pairs(REFUSED) do visit(bytecode.read(string.dump(compile(body)))) end
    for opcode = 0, OPCODE_COUNT - 1 do assert(seen[opcode], bytecode.decode(opcode).name) end
  end)
end)
