local support = require "spec.support"

describe("the kernel cache on disk", function()
  local on_cuda = support.on_cuda
  local SCRIPT = "print(gpu.range(1, 1000):scan():max(), gpu.stats().compiles > 0)"
  local COMPILED, FOUND = "500500\ttrue\n", "500500\tfalse\n"

  local function run(folder) return support.run {"-e", SCRIPT, env = {GPULUA_CACHE_DIR = folder}}.out end

  on_cuda("spares a second process the compile", function()
    local folder = support.folder()
    assert.are.equal(COMPILED, run(folder))
    assert.are.equal(FOUND, run(folder))
  end)

  for name, damage in pairs {
    truncated = function(bytes) return bytes:sub(1, #bytes // 2) end,
    changed = function(bytes)
      local middle = #bytes // 2
      return bytes:sub(1, middle - 1) .. string.char(bytes:byte(middle) ~ 1) .. bytes:sub(middle + 1)
    end,
  } do
    on_cuda("only costs time when its entries are " .. name, function()
      local folder = support.folder()
      run(folder)
      for path in support.execute {"find", folder, "-type", "f", "-size", "+1"}.out:gmatch "[^\n]+" do
        local bytes = support.read(path)
        local file <close> = assert(io.open(path, "wb"))
        file:write(damage(bytes))
      end
      assert.are.equal(COMPILED, run(folder))
      assert.are.equal(FOUND, run(folder))
    end)
  end

  on_cuda("only costs time when it cannot be written", function()
    assert.are.equal(COMPILED, run(support.file("not-a-folder", "") .. "/cache"))
  end)

  on_cuda("serves 8 processes that start on it empty", function()
    local folder = support.folder()
    local result = support.execute {"sh", "-c", [[for i in 1 2 3 4 5 6 7 8; do "$0" -e "$1" & done; wait]],
                                    support.program, SCRIPT, env = {GPULUA_CACHE_DIR = folder}}
    assert.are.equal(8, select(2, result.out:gsub("500500", "")))
    assert.are.equal(FOUND, run(folder))
  end)
end)
