-- The source of random Lua functions. Every variable keeps one type, so Lua's own result is the one to expect.
-- A chunk takes (math, captured) and returns function(i1, i2, f1, f2, b1), of an integer, a float and a boolean result.
local functions = {}

local function pick(list) return list[math.random(#list)] end

-- I, F and B stand for expressions of type integer, float and boolean; N for either kind of number; W for a float that
-- is often whole. Transcendentals are left out, as they may differ in the last bits.
local FORMS = {
  I = {"I + I", "I - I", "I * I", "I // I", "I % I", "I // 7", "I % -3", "I & I", "I | I", "I ~ I", "I << I", "I >> I",
       "I >> 3", "I << 2", "1 << I", "I & 255", "I | 1024", "I ~ 5", "I + 1", "I - 1000", "I * 3", "- I", "~ I",
       "W | I", "B and I or I", "math.abs(I)", "math.min(I, I)", "math.max(I, I, I)", "math.floor(N)",
       "math.ceil(W)", "math.fmod(I, I)", "math.tointeger(F) or I", "math.modf(W)", "lookup[I] or I",
       "lookup[I % #lookup + 1]", "lookup[W] or I", "list[2]", "#list", "clip(I, I)",
       "(B and math.min or math.max)(I, I)", "swap(I, I)"},
  F = {"F + N", "N - F", "F * N", "N / N", "F // N", "N % F", "N ^ 2", "- F", "F + 1", "F * 0.5", "F % 2.5", "I + 0.0",
       "B and F or F", "math.abs(F)", "math.sqrt(N)", "math.min(F, F)", "math.max(F, F)", "math.fmod(F, N)",
       "math.deg(N)", "math.rad(N)", "clip(F, F)", "settings.scale * N", "math.pi", "math.huge", "swap(B, F)"},
  B = {"N < N", "N <= N", "N > N", "N >= N", "N == N", "N ~= N", "N < 3", "N <= -1", "N > 0", "N >= 2.0", "N == 1",
       "N == 0.5", "B and B", "B or B", "not B", "B == B", "B ~= B", "not N", "N == B", "math.ult(I, I)",
       "(B and N) == N", "(B and N or nil) == nil", "math.type(N) == 'float'", "not lookup[I]",
       "type(B and N) == 'number'"},
  W = {"I % 9 + 0.0", "F // 1", "I % 64 / 2"},
}
local CONSTANTS = {
  I = {"0", "1", "-2", "7", "64", "1000003", "9007199254740993", "math.maxinteger", "math.mininteger", "count"},
  F = {"0.0", "0.5", "-2.0", "1e300", "9007199254740992.0", "2.0 ^ 63", "weight"},
  B = {"true", "false", "flag"},
}

-- The kind of a loop's variable, which is @, and what comes before and after its body. Each has at most a few rounds.
local LOOPS = {
  {"I", "for @ = 1, 3 do", "end"},
  {"I", "for @ = count, 1, -1 do", "end"},
  {"I", "for @ = 1, #list do", "end"},
  {"I", "for @ = 2, 1 do", "end"},
  {"F", "for @ = 0, 1, 0.5 do", "end"},
  {"I", "for @ = 1, I % 5 do", "end"},
  {"I", "for @ = I % 7, I % 4, I % 5 - 2 do", "end"},
  {"I", "for @ = math.maxinteger - I % 5, math.huge, 2 do", "end"},
  {"F", "for @ = I % 3, I % 5 / 2, B and 0.75 or -0.5 do", "end"},
  {"I", "do local left = I % 5 while left > 0 and (B or B) do local @ = left; left = left - 1", "end end"},
  {"I", "do local left = I % 4 while true do local @ = left; left = left - 1 if left < 0 then break end", "end end"},
  {"I", "do local left = I % 4 repeat local @ = left; left = left - 1", "until left < 0 or B end"},
  {"I", "do local left = I % 4 ::top_@:: local @ = left; left = left - 1", "if left > 0 then goto top_@ end end"},
}

local PRELUDE = [[
local math, captured = ...
local count, weight, flag, list, lookup, settings = table.unpack(captured)
local function clip(v, limit) if v > limit then return limit end return v end
local function swap(a, b) return b, a end
return function(i1, i2, f1, f2, b1)]]

function functions.generate()
  local lines, names = {PRELUDE}, 0
  local function emit(line) lines[#lines + 1] = line end

  local function expression(kind, scope, depth)
    if kind == "N" then kind = pick {"I", "F"} end
    if kind ~= "W" and (depth <= 0 or math.random(5) == 1) then
      return pick(math.random(4) == 1 and CONSTANTS[kind] or scope[kind])
    end
    return "(" .. pick(FORMS[kind]):gsub("%u", function(inner) return expression(inner, scope, depth - 1) end) .. ")"
  end

  local function fill(form, scope) return (form:gsub("%u", function(kind) return expression(kind, scope, 2) end)) end

  -- A new variable, and a copy of the scope that has it.
  local function declare(kind, scope)
    names = names + 1
    local inner = {I = scope.I, F = scope.F, B = scope.B, in_loop = scope.in_loop}
    inner[kind] = {"v" .. names, table.unpack(scope[kind])}
    return "v" .. names, inner
  end

  local function block(scope, depth)
    for _ = 1, math.random(2, 4) do
      local choice, kind = math.random(depth > 0 and 13 or 6), pick {"I", "F", "B"}
      if choice <= 3 then
        emit(pick(scope[kind]) .. fill(" = " .. kind, scope))
      elseif choice == 4 then
        local value, name, inner = fill(kind, scope), declare(kind, scope)
        emit(("local %s = %s"):format(name, value))
        scope = inner
      elseif choice == 5 then
        local breaks = scope.in_loop and math.random(3) > 1
        emit(fill(breaks and "if B then break end" or "if B then return I, F, B end", scope))
      elseif choice == 6 then
        emit(fill("do local maybe; if B then maybe = I end; if maybe and B then i1 = maybe + 1 end end", scope))
      elseif choice <= 8 then
        for _, word in ipairs(pick {{"if B then"}, {"if B then", "else"}, {"if B or B then", "elseif B and B then"}}) do
          emit(fill(word, scope))
          block(scope, depth - 1)
        end
        emit "end"
      elseif choice <= 12 then
        local loop = pick(LOOPS)
        local name, inner = declare(loop[1], scope)
        inner.in_loop = scope.in_loop or not loop[3]:find "goto"
        emit((fill(loop[2], scope):gsub("@", name)))
        emit(fill("if B then goto next_" .. name .. " end do", inner))
        block(inner, depth - 1)
        emit((("end ::next_@:: " .. fill(loop[3], scope)):gsub("@", name)))
      else
        local name, inner = declare(kind, scope)
        inner.in_loop = false
        emit(("do local function helper(%s)"):format(name))
        block(inner, depth - 1)
        emit(fill("return I, F, B end i2, f2, b1 = helper(", inner) .. fill(kind .. ") end", scope))
      end
    end
  end

  local scope = {I = {"i1", "i2"}, F = {"f1", "f2"}, B = {"b1"}}
  block(scope, 2)
  emit(fill("return I + i1 - i2, F + f2, B ~= b1 end", scope))
  return table.concat(lines, "\n")
end

return functions
