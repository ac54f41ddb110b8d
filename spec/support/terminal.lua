-- The program on a real pseudo-terminal, through terminal.py, which describes the steps.
local support = require "spec.support"

local terminal = {CTRL_C = "send:\3", CTRL_D = "type:\4", PROMPT = "expect:\n> "}

local system_python <close> = io.open "/usr/bin/python3"
local python = system_python and "/usr/bin/python3" or "python3"

local function flatten(steps, into)
  for _, step in ipairs(steps) do
    if type(step) == "table" then flatten(step, into) else into[#into + 1] = step end
  end
  return into
end

-- Takes steps, or lists of them, and the optional fields `arguments` and `env`. Gives the output and the exit status,
-- which is negative for a signal.
function terminal.run(steps)
  local env = {TERM = "xterm", XDG_STATE_HOME = support.folder(), EDITRC = "/dev/null"}
  for name, value in pairs(steps.env or {}) do env[name] = value end
  local command = {python, "-S", "spec/support/terminal.py", steps, "--", support.program, steps.arguments or {}}
  local result = support.execute(flatten(command, {env = env}))
  if result.status ~= 0 then error(result.err, 2) end
  local output, status = result.out:match "^(.*)\n(%-?%d+)$"
  return output, tonumber(status)
end

-- The steps that type a line, and wait for each piece of output and then for the next prompt.
function terminal.enter(keys, ...)
  local steps = {"type:" .. keys .. "\r", "expect:\r"}
  for _, text in ipairs {...} do steps[#steps + 1] = "expect:" .. text end
  return {steps, terminal.PROMPT}
end

-- Runs the steps between the REPL's first prompt and Ctrl-D, which must end it cleanly. Gives the output.
function terminal.repl(steps)
  local output, status = terminal.run {terminal.PROMPT, steps, terminal.CTRL_D, env = steps.env,
                                       arguments = steps.arguments}
  if status ~= 0 then error(("status %d: %s"):format(status, output), 2) end
  return output
end

return terminal
