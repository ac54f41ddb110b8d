-- Other processes, and folders for what they exchange.

local shell = {}

-- Where the benchmarks' own files are.
shell.HERE = arg[0]:match("^(.*/)") or "./"

local first = 0
while arg[first - 1] do first = first - 1 end
-- The interpreter, its options and the script.
shell.INVOCATION = table.move(arg, first, 0, 1, {})

---@param word any
---@return string
local function quote(word) return "'" .. tostring(word):gsub("'", [['\'']]) .. "'" end

---@param words any[]
---@param environment? table<string, any>
---@return string
function shell.command(words, environment)
  local parts = {}
  for name, value in pairs(environment or {}) do parts[#parts + 1] = name .. "=" .. quote(value) end
  for _, word in ipairs(words) do parts[#parts + 1] = quote(word) end
  return table.concat(parts, " ")
end

-- Runs the benchmarks in a new process.
---@param arguments any[]
---@param environment table<string, any>
---@return integer # the exit status
function shell.run_again(arguments, environment)
  io.stdout:flush()
  local _, how, code = os.execute(shell.command(shell.INVOCATION, environment) .. " " .. shell.command(arguments))
  return how == "exit" and code or 1
end

---@param command string
---@return string # all that it prints, errors included
---@return integer # the exit status
function shell.capture(command)
  local pipe = assert(io.popen(command .. " 2>&1"))
  local output = pipe:read("a")
  local _, how, code = pipe:close()
  return output, how == "exit" and code or 1
end

---@return {path: string} # an empty folder in TMPDIR, which closing removes
function shell.temporary_folder()
  local output, status = shell.capture("mktemp -d")
  assert(status == 0, output)
  local folder = { path = output:match("[^\n]+") }
  return setmetatable(folder, { __close = function() os.execute(shell.command { "rm", "-r", folder.path }) end })
end

return shell
