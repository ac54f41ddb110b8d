-- The list of everything public. It is the one source of `help`, docs/reference.md and lua/types/gpulua.lua; after a
-- change, run scripts/reference. Each file in reference/ is a topic, whose entries stand between blank lines:
--
--   x:scan(op?: Operator, options?) -> Array        one form or more: a call, or a field as in "x.dtype -> Dtype"
--     The running result of `op`.
--     * reverse: boolean -- scans from the end      an option
--     + segments                                    it takes that entry's options too
--     > gpu.array {3, 1}:scan() --> i64[2] {3, 4}   a line of the example
--
-- An entry about syntax has one word in place of forms. Capitalised types are those of reference/types.lua.
-- Examples use globals, so that they can be typed at the prompt.

local find, gmatch, gsub, match = string.find, string.gmatch, string.gsub, string.match

local TOPICS = {
  "making", "reading", "views", "elementwise", "scans", "indexing", "reductions", "groups", "sorting", "joins",
  "functions", "kernels", "text", "dates", "tables", "files", "formats", "chunks", "plots", "laziness", "memory",
  "streams", "frames", "tasks",
}

-- A receiver of any other name is an array.
local OWNERS = {gpu = true, ["gpu.pool"] = true, zip = true, stream = true, task = true, channel = true,
                writer = true, groups = true, frame = true}

---@class reference.Topic
---@field name string
---@field title string
---@field page string the page of the manual that explains it

---@class reference.Parameter
---@field name string
---@field type string? nil for the options
---@field optional boolean

---@class reference.Form
---@field receiver string as it is written
---@field owner string "array", or a key of OWNERS
---@field member string
---@field parameters reference.Parameter[]? nil for a field
---@field results string[]
---@field text string as in `x:scan([op] [, options])`

---@class reference.Option
---@field name string
---@field type string
---@field meaning string
---@field from string? the entry that it is inherited from

---@class reference.Entry
---@field name string as in "scan", "pool.trim", "task:join" and "x.dtype"
---@field topic reference.Topic
---@field forms reference.Form[]
---@field about string
---@field options reference.Option[]
---@field rows {names: string[], type: string?, meaning: string}[] of the options; those of one parent share a row
---@field inherits string?
---@field example string

---@param text string
---@return string[]
local function split(text)
  local items = {}
  for item in gmatch(text, "[^, ][^,]*") do items[#items + 1] = item end
  return items
end

---@param source string
---@return reference.Form
local function read_form(source)
  local receiver, separator, member, rest = match(source, "^([%w_.]+)([.:])([%w_]+)(.*)")
  local form = {receiver = receiver, owner = OWNERS[receiver] and receiver or "array", member = member,
                results = split(match(rest, "%-> (.*)") or ""), text = receiver .. separator .. member}
  if not find(rest, "^%(") then return form end
  form.parameters, form.text = {}, form.text .. "("
  for i, item in ipairs(split(match(rest, "^%((.-)%)"))) do
    local name, mark = match(item, "^([%w_.]+)(%??)")
    form.parameters[i] = {name = name, optional = mark == "?", type = match(item, ": (.*)")}
    name = (i > 1 and ", " or "") .. name
    form.text = form.text .. (mark == "?" and (i > 1 and " [" or "[") .. name .. "]" or name)
  end
  form.text = form.text .. ")"
  return form
end

---@param form reference.Form
---@return string
local function name_of(form)
  if not form.parameters then return form.text end
  if form.owner == "array" or form.owner == "gpu" then return form.member end
  return form.owner == "gpu.pool" and "pool." .. form.member or form.owner .. ":" .. form.member
end

---@param source string
---@param topic reference.Topic
---@return reference.Entry
local function read_entry(source, topic)
  local head, prose, example = match(source, "^(.-)\n  (.-)\n  > (.*)")
  local forms, options, rows = {}, {}, {}
  for form in gmatch(head, "[%w_]+[.:][^\n]*") do forms[#forms + 1] = read_form(form) end
  prose = gsub(prose, "\n +([^ *+])", " %1")
  for name, type, meaning in gmatch(prose, "\n  %* (.-): (.-) %-%- ([^\n]*)") do
    options[#options + 1] = {name = name, type = type, meaning = meaning}
    rows[#rows + 1] = {names = {name}, type = type, meaning = meaning}
  end
  return {name = forms[1] and name_of(forms[1]) or head, topic = topic, forms = forms, options = options, rows = rows,
          inherits = match(prose, "\n  %+ (.*)"), about = match(prose, "[^\n]*"),
          example = gsub(example, "\n  > ", "\n")}
end

---@type reference.Entry[]
local entries, by_name = {}, {}
for _, name in ipairs(TOPICS) do
  local source = require("reference." .. name)
  local topic = {name = name, title = source.title, page = source.page}
  for item in gmatch(source.entries .. "\n", "(.-)\n\n") do
    local entry = read_entry(item, topic)
    entries[#entries + 1], by_name[entry.name] = entry, entry
  end
end

---@param entry reference.Entry
---@param parent reference.Entry?
local function inherit(entry, parent)
  if not parent then return end
  local own, row = {}, {names = {}, meaning = "as in `" .. parent.name .. "`"}
  for _, option in ipairs(entry.options) do own[option.name] = true end
  for _, option in ipairs(parent.options) do
    if not option.from and not own[option.name] then
      local copy = {name = option.name, type = option.type, meaning = option.meaning, from = parent.name}
      table.insert(entry.options, copy)
      table.insert(row.names, option.name)
    end
  end
  if row.names[1] then table.insert(entry.rows, row) end
  inherit(entry, by_name[parent.inherits])
end

for _, entry in ipairs(entries) do inherit(entry, by_name[entry.inherits]) end
return entries
