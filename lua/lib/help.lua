-- The program's `help`, which prints parts of the reference.

local check = require "gpulua.check"
local gpu = require "gpulua"
local printable = require "lib.printable"
local reference = require "reference.entries"
local spelling = require "lib.spelling"
local wrap = require "reference.wrap"

local concat, insert = table.concat, table.insert
local format, gsub, match, rep = string.format, string.gsub, string.match, string.rep

local WIDTH, COLUMN = 80, 14

---@param label string
---@param text string
---@param column integer where the text starts
---@return string
local function row(label, text, column)
  local margin = rep(" ", column)
  if #label + 2 > column then return label .. "\n" .. wrap(text, WIDTH, margin, margin) end
  return wrap(text, WIDTH, label .. rep(" ", column - #label), margin)
end

---@param test fun(entry: reference.Entry): any
---@return reference.Entry[]
local function entries_that(test)
  local found = {}
  for _, entry in ipairs(reference) do
    if test(entry) then insert(found, entry) end
  end
  return found
end

---@param entries reference.Entry[]
---@param separator string
---@return string
local function names_of(entries, separator)
  local names = {}
  for i, entry in ipairs(entries) do names[i] = entry.name end
  return concat(names, separator)
end

---@return string
local function overview()
  local lines, last = {}, nil
  for _, first in ipairs(reference) do
    if first.topic ~= last then
      last = first.topic
      insert(lines, row(last.name, names_of(entries_that(function(entry) return entry.topic == last end), " "), COLUMN))
    end
  end
  insert(lines, '\nhelp(gpu.scan) or help "scan" explains a call, and help "scans" sums up a topic.')
  insert(lines, "Every method x:f(...) of arrays is also gpu.f(x, ...). Positions count from 1.")
  return concat(lines, "\n")
end

--- A line or two for each: its name and its first sentence.
---@param entries reference.Entry[]
---@return string
local function summary(entries)
  local lines, column = {}, 0
  for _, entry in ipairs(entries) do column = math.max(column, #entry.name + 2) end
  for i, entry in ipairs(entries) do
    lines[i] = row(entry.name, match(entry.about, "^.-%.%f[ ]") or entry.about, column)
  end
  return concat(lines, "\n")
end

---@param entry reference.Entry
---@return string
local function description(entry)
  local heading, rows = {}, {}
  for i, form in ipairs(entry.forms) do heading[i] = form.text end
  for i, option in ipairs(entry.rows) do
    rows[i] = row("  " .. concat(option.names, ", "), option.meaning, COLUMN)
  end
  local parts = {(heading[1] and concat(heading, "\n") or entry.name) .. "\n" .. wrap(entry.about, WIDTH, "  ", "  ")}
  if rows[1] then insert(parts, "Options\n" .. concat(rows, "\n")) end
  insert(parts, "Example\n  " .. gsub(entry.example, "\n", "\n  "))
  insert(parts, "More in docs/" .. entry.topic.page)
  return concat(parts, "\n\n")
end

--- Without what stands before the last dot or colon.
---@param name string
---@return string
local function member(name) return match(name, "[^.:]*$") end

---@param name string
---@return string
local function nearest(name)
  local names, words = {}, {}
  for _, entry in ipairs(reference) do
    for _, known in ipairs {entry.name, entry.topic.name} do
      names[#names + 1], words[#words + 1] = known, member(known)
    end
  end
  return names[spelling.nearest(member(name), words)]
end

---@param name string
---@return string?
local function look_up(name)
  local path = gsub(gsub(name, "^gpu%.", ""), ":", ".")
  local found = entries_that(function(entry) return gsub(entry.name, ":", ".") == path end)
  if not found[1] then found = entries_that(function(entry) return entry.name == member(path) end) end
  if not found[1] then found = entries_that(function(entry) return member(entry.name) == member(path) end) end
  if #found == 1 then
    local word = member(found[1].name)
    local others = entries_that(function(entry) return entry ~= found[1] and member(entry.name) == word end)
    return description(found[1]) .. (others[1] and "; see also " .. names_of(others, ", ") or "")
  end
  if not found[1] then
    found = entries_that(function(entry) return entry.topic.name == path or match(entry.name, "^(.*)[.:]") == path end)
  end
  if found[1] then return summary(found) end
  found = entries_that(function(entry)
    for _, option in ipairs(entry.options) do
      if option.name == name and not option.from then return true end
    end
  end)
  if found[1] then return format("%q is an option of %s.", name, names_of(found, ", ")) end
end

---@param name string
---@return string
local function about_name(name)
  local word, text = member(name), look_up(name)
  local meant, usage = spelling.equivalent(word, "function")
  if meant and not (text and word ~= name) then return format("For %q, try %s.\n\n%s", word, usage, look_up(meant)) end
  if text then return text end
  return format('There is no help for "%s". The nearest is "%s"; help() lists all.', printable(name), nearest(name))
end

---@param subject any
---@return string
local function about(subject)
  if type(subject) == "string" then return about_name(subject) end
  if subject == nil then return 'That is nil. Given a name in quotes, as in help "scan", help finds the nearest.' end
  local name = check.name_of(subject)
  -- A zip's methods report their errors under the names of the arrays' own.
  if name and gpu[name] and gpu[name] ~= subject then name = "zip:" .. name end
  if name then return about_name(name) end
  if rawequal(subject, gpu.pool) then return about_name "pool" end
  local is_module = type(subject) == "table" and rawget(subject, "scan") == gpu.scan
  if is_module or check.is_array(subject) then return overview() end
  local metatable = check.metatable_of(subject)
  local kind = type(metatable) == "table" and match(tostring(metatable.__name), "^gpulua%.(.*)")
  local members = kind and entries_that(function(entry) return match(entry.name, "^(.*)[.:]") == kind end)
  if members and members[1] then return summary(members) end
  return format("That %s is no part of gpulua; help() lists everything that is.", type(subject))
end

---@param ... any a function or object of the module, or a name
return function(...) print(select("#", ...) == 0 and overview() or about((...))) end
