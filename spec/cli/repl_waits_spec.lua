local support = require "spec.support"
local terminal = require "spec.support.terminal"
local repl, enter, CTRL_C, PROMPT = terminal.repl, terminal.enter, terminal.CTRL_C, terminal.PROMPT

local function interrupt(line)
  return {"type:print(6 * 7) " .. line .. "\r", "expect:42", CTRL_C, "expect:interrupted!", PROMPT}
end

-- While it waits, no other wait is a deadlock.
local TIMED_TASK = "timed = gpu.spawn(function() gpu.channel():receive(1e6) end)"

describe("Ctrl-C comes back to the prompt", function()
  it("from a channel, which works on", function()
    repl {enter(TIMED_TASK), enter "ch = gpu.channel(1)", interrupt "ch:receive()", enter "ch:send(500 + 1)",
          interrupt "ch:send(2)", enter("ch:receive()", "501"), enter("ch:receive(0)", "timeout"),
          enter "timed:cancel()"}
  end)

  it("from joining a task, which runs on", function()
    repl {enter "ch = gpu.channel() task = gpu.spawn(function(c) return c:receive(1e6) + 1 end, ch)",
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

  -- The last wait is for a Ctrl-C that comes late.
  local function interrupt_compile(call)
    return {
      enter "x = gpu.array {1, 2, 3} function compile(v) pcall(gpu.eval, v:scan()) print(5 * 11) end",
      "type:print(6 * 7) " .. call .. " gpu.channel():receive(1e6)\r", "expect:42", "compiling:55", CTRL_C,
      "expect:interrupted!", PROMPT,
    }
  end

  local on_cuda = support.on_cuda
  on_cuda("from a compile, on a CUDA device", function()
    repl {env = {GPULUA_CACHE_DIR = support.folder()}, interrupt_compile "compile(x)", enter("x:scan()", "{1, 3, 6}")}
  end)

  local with_nvrtc = support.given(support.has_real_nvrtc(), "needs the emulator and the real NVRTC")
  for thread, call in pairs {["the main thread"] = "compile(x)", ["a task"] = "gpu.spawn(compile, x):join()"} do
    with_nvrtc("from the real NVRTC on " .. thread .. ", over the emulator's driver", function()
      repl {env = support.real_nvrtc_environment(), interrupt_compile(call),
            "type:x\r", "expect:{1, 2, 3}", "expect:> "}
    end)
  end
end)
