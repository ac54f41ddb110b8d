-- The Python of SPEC_PYTHON, whose pandas, pyarrow and polars are oracles. It is slow to start: run it once for a file.
local support = require "spec.support"

local python = {}

local named = os.getenv "SPEC_PYTHON"
python.program = named and support.execute {"test", "-x", named}.status == 0 and named or nil
python.missing = "SPEC_PYTHON names no Python, which scripts/test installs with micromamba"

-- Declares a test that needs it. The device plays no part in those.
python.it = python.program and support.once or support.given(false, python.missing)

-- Runs the code in the folder, and returns what it prints.
function python.run(folder, code)
  local result = support.execute {python.program, "-c", "import os, sys; os.chdir(sys.argv[1])\n" .. code, folder}
  if result.status ~= 0 then error(result.err, 2) end
  return result.out
end

return python
