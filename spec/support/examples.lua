-- Runs the examples of the manual and the reference. In them, `expression --> text` shows what is printed, with commas
-- between several values, and `expression --> error: text` a part of what is raised. Rows are shown on one line.
local lfs = require "lfs"
local support = require "spec.support"

local examples = {}

-- The contents of the page's fenced blocks in that language.
function examples.blocks(page, language)
  local blocks = {}
  for block in support.read(page):gmatch("```" .. language .. "\n(.-)```") do blocks[#blocks + 1] = block end
  return blocks
end

local SHOWN = "([^\n]-) +%-%-> ([^\n]*)"

local function printed(...)
  local values = table.pack(...)
  for i = 1, values.n do values[i] = tostring(values[i]) end
  return (table.concat(values, ", "):gsub("{\n *", "{"):gsub("\n *}", "}"):gsub(",\n *", ", "))
end

-- Runs the sources in turn, with globals of their own, in a new folder. At least one result must be shown.
function examples.run(sources)
  local checked = 0
  local variables = setmetatable({gpu = support.gpu, print = function(...) return ... end}, {__index = _G})
  function variables.shown(expression, text, work)
    checked = checked + 1
    local message = text:match "^error: (.*)"
    if message then return support.fails(work, message) end
    local result = printed(work())
    if result ~= text then error(("%s gives %s, not %s"):format(expression, result, text), 0) end
  end
  local home = lfs.currentdir()
  local _ <close> = setmetatable({}, {__close = function() assert(lfs.chdir(home)) end})
  assert(lfs.chdir(support.folder()))
  for _, source in ipairs(sources) do
    local code = source:gsub(SHOWN, function(expression, text)
      return (";shown(%q, %q, function() return %s end);"):format(expression, text, expression)
    end)
    assert(load(code, "=example", "t", variables))()
  end
  assert(checked > 0, "no result is shown")
end

-- Runs the page's Lua as one script of the program, in a new folder. Returns what it printed, what the page shows (with
-- `-->`, and in blocks of text), and that folder.
function examples.transcript(page)
  local script, shown, folder = {}, {}, support.folder()
  for language, block in support.read(page):gmatch "```(%l+)\n(.-)```" do
    if language == "text" then shown[#shown + 1] = block end
    if language == "lua" then
      for _, text in block:gmatch(SHOWN) do shown[#shown + 1] = text .. "\n" end
      script[#script + 1] = block:gsub(SHOWN, "print(%1)")
    end
  end
  local program = support.program:gsub("^[^/].*/.*", function(path) return lfs.currentdir() .. "/" .. path end)
  local result = support.execute {"env", "-C", folder, program, "-", input = table.concat(script),
                                  env = {LC_ALL = "C.UTF-8"}}
  return result.out .. result.err, table.concat(shown), folder
end

return examples
