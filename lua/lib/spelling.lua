-- Names that a script got wrong, and what it may have meant.

local check = require "gpulua.check"
local synonyms = require "lib.synonyms"

local byte, format, lower, min, sub = string.byte, string.format, string.lower, math.min, string.sub

local spelling = {}

local COMPARED_BYTES, MAX_LISTED = 32, 32
local FILE_CALLS = "load save read_csv write_csv read_parquet write_parquet chunks writer kernel"

--- The slips between two names: insertions, deletions, substitutions and swaps of neighbours. An abbreviation is one.
---@param typed string
---@param known string
---@return integer
local function distance(typed, known)
  if typed ~= "" and typed == sub(known, 1, #typed) then return typed == known and 0 or 1 end
  local a, b, cost = {byte(typed, 1, COMPARED_BYTES)}, {byte(known, 1, COMPARED_BYTES)}, {[0] = {}}
  for j = 0, #b do cost[0][j] = j end
  for i = 1, #a do
    cost[i] = {[0] = i}
    for j = 1, #b do
      cost[i][j] = min(cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a[i] == b[j] and 0 or 1))
      if a[i] == b[j - 1] and a[i - 1] == b[j] then cost[i][j] = min(cost[i][j], cost[i - 2][j - 2] + 1) end
    end
  end
  return cost[#a][#b]
end

--- In any case, and the first of equals.
---@param typed string
---@param names string[]
---@return integer place, integer slips
function spelling.nearest(typed, names)
  local best, least = 1, math.maxinteger
  for place, name in ipairs(names) do
    local slips = distance(lower(typed), lower(name))
    if slips < least then best, least = place, slips end
  end
  return best, least
end

---@param words string
---@param word string
---@return boolean
local function has_word(words, word)
  for own in string.gmatch(words, "%S+") do
    if own == word then return true end
  end
  return false
end

--- Our name for another library's word, and how to use it.
---@param word string
---@param kind string
---@param names string[]? that it must be among
---@return string? name, string? usage
function spelling.equivalent(word, kind, names)
  for _, rows in ipairs {synonyms[kind] or {}, (kind == "method" or kind == "function") and synonyms.call or {}} do
    for _, row in ipairs(rows) do
      if has_word(row[1], word) and (not names or has_word(table.concat(names, " "), row[2])) then
        return row[2], row[3]
      end
    end
  end
end

--- Sorted, since the order of a table differs between runs, and would break ties.
---@param members table
---@return string[]
local function names_in(members)
  local names = {}
  for name in next, members do names[#names + 1] = type(name) == "string" and name or nil end
  table.sort(names, check.precedes)
  return names
end

-- The messages of errors.

---@param typed string
---@param kind string a noun, such as "option"
---@param names string[]
---@return string
function spelling.unknown(typed, kind, names)
  local start = format("unknown %s '%s'; ", kind, sub(typed, 1, 60))
  local meant, usage = spelling.equivalent(typed, kind, names)
  if usage then return start .. "try " .. usage end
  local nearest, slips = spelling.nearest(typed, names)
  if meant or 3 * slips <= #typed + 1 then return format("%sdid you mean '%s'?", start, meant or names[nearest]) end
  -- So far off, the nearest is a poor guess.
  local all = #names <= MAX_LISTED and " (of " .. table.concat(names, ", ") .. ")" or ""
  return format("%sthe nearest is '%s'%s", start, names[nearest], all)
end

---@param typed string
---@param kind "method"|"function"
---@param members table
---@param without_files boolean
---@param confined boolean
---@return string
function spelling.unknown_call(typed, kind, members, without_files, confined)
  if rawget(members, typed) then return format("'%s' is no method; call it as gpu.%s(...)", typed, typed) end
  local reason = without_files and has_word(FILE_CALLS, typed) and "allows no files"
    or confined and typed == "new_stream" and "confines this script"
  if reason then return format("there is no '%s', since the host %s", typed, reason) end
  return spelling.unknown(typed, kind, names_in(members))
end

---@param typed string
---@param t table
---@return string
function spelling.unknown_column(typed, t)
  local names = names_in(t)
  local nearest = names[spelling.nearest(typed, names)]
  local advice = nearest and format("; the nearest is '%s'", sub(nearest, 1, 60)) or ", nor any other"
  return format("there is no column '%s'%s", sub(typed, 1, 60), advice)
end

return spelling
