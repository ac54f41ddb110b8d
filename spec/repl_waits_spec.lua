local support = require "spec.support"
local terminal = require "spec.support.terminal"
local repl, enter, CTRL_C, PROMPT = terminal.repl, terminal.enter, terminal.CTRL_C, terminal.PROMPT

local function interrupt(line)
  return {"type:print(6 * 7) " .. line .. "\r", "expect:42", CTRL_C, "expect:interrupted!", PROMPT}
end

describe("Ctrl-C comes back to the prompt", function()
  it("from a channel, which works on", function()
    repl {enter "ch = gpu.channel(1)", interrupt "ch:receive()", enter "ch:send(500 + 1)", interrupt "ch:send(2)",
          enter("ch:receive()", "501"), enter("ch:receive(0)", "timeout")}
  end)

  it("from joining a task, which runs on", function()
    repl {enter "ch = gpu.channel() task = gpu.spawn(function(c) return c:receive() + 1 end, ch)",
          interrupt "task:join()", enter("task:status()", "running"), enter "ch:send(700)", enter("task:join()", "701")}
  end)

  it("from waiting for a device, whose work goes on", function()
    local _, status = terminal.run {
      PROMPT, enter "x = gpu.range(1, 3):eval() first = x[1] busy = gpu.new_stream()",
      enter "function on_busy(work) local _ <close> = gpu.use(busy) return work() end",
      enter "function endless() return gpu.range(1, 1 << 47):max() end",
      enter "task = gpu.spawn(on_busy, endless) repeat until not busy:idle()",
      interrupt "busy:sync()", interrupt "on_busy(gpu.sync)", interrupt "on_busy(endless)",
      interrupt "on_busy(function() return x:totable() end)",
      enter("x[3] * 100, busy:idle()", "300\tfalse"), "type:os.execute 'kill -KILL $PPID'\r",
    }
    assert.are.equal(-9, status)
  end)

  local function interrupt_compile(env)
    env.GPULUA_CACHE_DIR = support.folder()
    return {
      env = env,
      -- A thread that would take the signal if it could.
      enter "ch = gpu.channel() task = gpu.spawn(function(c) return c:receive() end, ch) x = gpu.array {1, 2, 3}",
      "type:print(6 * 7) pcall(gpu.eval, x:scan()) print(5 * 11) ch:receive()\r", "expect:42", "compiling:55", CTRL_C,
      "expect:interrupted!", PROMPT, enter("x", "{1, 2, 3}"),
    }
  end

  local on_cuda = support.cpu and pending or it
  on_cuda("from a compile, on a CUDA device", function()
    local steps = interrupt_compile {}
    table.insert(steps, enter("x:scan()", "{1, 3, 6}"))
    repl(steps)
  end)

  -- The emulator cannot run what the real NVRTC makes, but that fails only after the compile.
  local has_nvrtc = support.emulator and support.execute {"/sbin/ldconfig", "-p"}.out:find "libnvrtc%.so"
  local with_nvrtc = has_nvrtc and it or pending
  with_nvrtc("from a compile by the real NVRTC, over the emulator's driver", function()
    local folder = support.folder()
    support.execute {"ln", "-s", os.getenv "LD_LIBRARY_PATH":match "[^:]*" .. "/libcuda.so.1", folder}
    repl(interrupt_compile {LD_LIBRARY_PATH = folder})
  end)
end)
