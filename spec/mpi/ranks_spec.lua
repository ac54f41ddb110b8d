-- Starts MPI jobs on this machine.
local support = require "spec.support"
local gpu = support.gpu

local build = os.getenv "GPULUA_BUILD_DIR" or "build"

-- As variables, which other makes of MPI ignore. They allow root and more ranks than cores, and keep the ranks to
-- shared memory and the loopback interface.
local SETTINGS = {
  OMPI_ALLOW_RUN_AS_ROOT = "1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = "1",
  OMPI_MCA_rmaps_base_oversubscribe = "1", PRTE_MCA_rmaps_default_mapping_policy = ":oversubscribe",
  OMPI_MCA_hwloc_base_binding_policy = "none", PRTE_MCA_hwloc_default_binding_policy = "none",
  OMPI_MCA_mpi_yield_when_idle = "1", OMPI_MCA_odls_base_sigkill_timeout = "0",
  OMPI_MCA_pml = "ob1", OMPI_MCA_btl = "^tcp,ofi,openib,uct,usnic", OMPI_MCA_btl_vader_single_copy_mechanism = "none",
  OMPI_MCA_oob_tcp_if_include = "lo", PRTE_MCA_oob_tcp_if_include = "lo",
  LUA_CPATH = ("%s/modules/?.so;%s"):format(build, package.cpath), GPULUA_THREADS = "2",
}

local function mpirun(ranks, command)
  local env = command.env or {}
  for name, value in pairs(SETTINGS) do env[name] = value end
  local result = support.execute {env = env, "timeout", "120", "mpirun", "-n", tostring(ranks), table.unpack(command)}
  assert(result.status ~= 124, "the job hangs: " .. result.out .. result.err)
  return result
end

local function output(ranks, command)
  local result = mpirun(ranks, command)
  if result.status ~= 0 then error(("status %d: %s%s"):format(result.status, result.out, result.err), 2) end
  return result.out
end

-- 0 to 14 as 5 rows of 3.
local function write_tables(folder)
  gpu.save(folder .. "/rows.npy", gpu.range(0, 14), {shape = {5, 3}})
  local header = "{'descr': '>i8', 'fortran_order': True, 'shape': (5, 3), }\n"
  local file <close> = assert(io.open(folder .. "/columns.npy", "wb"))
  file:write("\x93NUMPY\1\0", string.pack("<s2", header))
  for k = 0, 14 do file:write(string.pack(">i8", k % 5 * 3 + k // 5)) end
end

local function write_mask(folder)
  local file <close> = assert(io.open(folder .. "/mask.npy", "wb"))
  file:write("\x93NUMPY\1\0", string.pack("<s2", "{'descr': '|b1', 'fortran_order': False, 'shape': (4,), }\n"),
             "\0\255\2\1")
end

local function cases(ranks, program, env)
  local folder = support.folder()
  write_tables(folder)
  write_mask(folder)
  env.SPEC_SLICE = os.getenv "SPEC_SLICE" or support.scale {cpu = "1/1", emulator = "4/997", gpu = "4/61"}
  assert.are.equal("scans and differences\nchunks with a carry\nsigned zeros and dates\nreductions\ngroups\ngathers\n"
                     .. "scatters with duplicates\nexact dates\ntext in order\nskipnan and empty\n"
                     .. "serial folds and products\nshapes\nlong parts, written in place\nfiles\nerrors on one rank\n",
                   output(ranks, {env = env, program, "spec/mpi/cases.lua", folder}))
end

-- A job takes seconds, so each runs only on the back ends where it tells something new.
local on_cpu, on_emulator, on_hardware = support.on_cpu, support.on_emulator, support.on_hardware

describe("the results of one process come from", function()
  on_cpu("1 rank", function() cases(1, support.program, {}) end)

  it("2 ranks of the stock interpreter, with long messages split", function()
    cases(2, "lua5.4", {GPULUA_TEST_MPI_MESSAGE_BYTES = "4099", GPULUA_TEST_MPI_DEVICE_BUFFERS = "0"})
  end)

  on_hardware("3 ranks", function() cases(3, support.program, {}) end)
end)

describe("the ranks", function()
  -- The emulator's device memory is the host's, so any MPI can take it.
  on_emulator("take the GPUs in turn, and hand MPI their memory", function()
    local env = {GPULUA_DEVICE = false, GPULUA_TEST_MPI_DEVICE_BUFFERS = "1"}
    local out = output(3, {env = env, support.program, "-e", [[
      local mpi = require "gpulua.mpi"
      local steps = mpi.diff {mpi.rank * 10 + 7}
      assert(gpu.device() == "cuda:" .. mpi.rank % 2 and steps.device == gpu.device())
      assert(steps[1] == (mpi.rank == 0 and 7 or 10))
      print "right"]]})
    assert.are.equal(("right\n"):rep(3), out)
  end)

  on_emulator("need no GPU but their own", function()
    local function rank(other)
      return "env", "EMULATOR_TAKEN_DEVICE=" .. other, support.program, "-e", [[
        local mpi = require "gpulua.mpi"
        local function device() return require "gpulua".device() end
        print(device() == "cuda:" .. mpi.rank and gpu.spawn(device):join() == device())]]
    end
    local command = {env = {GPULUA_DEVICE = false}, rank(1)}
    for _, word in ipairs {":", "-n", "1", rank(0)} do command[#command + 1] = word end
    local result = mpirun(1, command)
    assert.are.equal("true\ntrue\n", result.out)
    assert.is_nil(result.err:find "gpulua")
  end)

  on_emulator("keep a device that the script chose", function()
    assert.are.equal("cpu\ncpu\n", output(2, {env = {GPULUA_DEVICE = false}, support.program, "--device", "cpu", "-e",
                                              "require 'gpulua.mpi' print(gpu.device())"}))
  end)

  on_cpu("find the module that was built beside the program, and are told of a call that it lacks", function()
    support.contains(output(1, {support.program, "-E", "-e", [[
      local mpi = require "gpulua.mpi"
      print(mpi.reduce {1, 2}, mpi.scna, pcall(function() mpi.scna {1} end))]]}), "3\tnil\t", "did you mean 'scan'?")
  end)

  on_cpu("have no file calls in a host that allows none, and need no `os`", function()
    assert.are.equal("nil\tnil\t3\n", output(1, {build .. "/spec_host", [[
      assert(package.loadlib(package.searchpath("gpulua.mpi", package.cpath), "*"))
      local gpu = host.open_without_files()
      gpu.load, gpu.save, os = print, print, nil
      local mpi = require "gpulua.mpi"
      print(mpi.load, mpi.save, mpi.reduce {1, 2})]]}))
  end)

  on_cpu("run the example", function()
    local folder = support.folder()
    gpu.save(folder .. "/in.npy", gpu.array {5, -2, -4, 6, -1})
    local out = output(2, {support.program, "examples/mpi/balance.lua", folder .. "/in.npy", folder .. "/out.npy"})
    support.contains(out, "2 ranks", "is 4", "fall is 6")
    assert.are.same({5, 3, -1, 5, 4}, gpu.load(folder .. "/out.npy"):totable())
  end)
end)

describe("the job ends, and the old file stays, if one rank", function()
  for _, case in ipairs {
    {"has a script error", "error 'rank one gives up'", "rank one gives up"},
    {"returns early", "return", "mpi.save: rank 1 has ended"},
    {"exits early", "os.exit(0)", "mpi.save: rank 1 has ended"},
    {"is killed", "os.execute 'kill -KILL $PPID'"},
    {"has a bad index", "map = {9}", "on rank 1: index 9 at position 2 is outside 1..3"},
  } do
    on_hardware(case[1], function()
      local path = support.file("x.npy", "old")
      local result = mpirun(3, {support.program, "-e", ([[
        local mpi, map = require "gpulua.mpi", {1}
        local x = mpi.scan {1}
        if mpi.rank == 1 then %s end
        mpi.save(%q, %s)]]):format(case[2], path, case[2]:find "map" and "mpi.gather(x, map)" or "x")})
      assert.are_not.equal(0, result.status)
      support.contains(result.err, case[3])
      assert.are.equal("old", support.read(path))
      assert.are.equal("x.npy\n", support.execute {"ls", "-A", path:match ".*/"}.out)
    end)
  end
end)

describe("a lack of memory on one rank", function()
  on_cpu("is raised on all, and the job goes on", function()
    local sample = support.folder() .. "/x.npy"
    gpu.save(sample, gpu.range(1, 5000))
    local out = output(2, {env = {SAMPLE = sample}, build .. "/spec_host", "dofile 'spec/mpi/starved.lua'"})
    assert.is_true(tonumber(out) > 50)
  end)
end)

local SHIM = [[
  assert(package.loadlib(package.searchpath("spec_mpi", package.cpath), "*"))
  local shim = require "spec_mpi"
]]

describe("the job ends, with the reason, if one rank gets an error from", function()
  for k, name in ipairs {"Comm_dup", "Allgatherv", "Irecv", "Bcast", "Comm_create_keyval", "Comm_free",
                         "Comm_free_keyval", "Comm_rank", "Comm_set_attr", "Comm_set_errhandler", "Comm_size",
                         "Comm_split_type", "Iallgather", "Is_thread_main", "Isend", "Query_thread", "Waitall"} do
    local sampled = support.given(support.cpu and (k <= 3 or support.full), "needs the CPU back end and SPEC_FULL=1")
    sampled("MPI_" .. name, function()
      local result = mpirun(2, {support.program, "-e", SHIM .. ([[
        if shim.start() == 1 then shim.fail "MPI_%s" end
        local mpi = require "gpulua.mpi"
        pcall(mpi.gather, {1}, {2 - mpi.rank})
        pcall(mpi.gather, {1}, {9})
        shim.finalize()
        print "the job went on"]]):format(name)})
      assert.are_not.equal(0, result.status)
      assert.are.equal("", result.out)
      support.contains(result.err, ("MPI_%s failed, which ends the job"):format(name))
    end)
  end
end)

describe("under a host that has started MPI,", function()
  on_cpu("MPI_Finalize ends a rank, and only the host's thread and process may call", function()
    assert.are.equal("", output(2, {build .. "/spec_host", SHIM .. [[
      local rank = shim.start()
      local function fails(fragment, ...) assert(select(2, pcall(...)):find(fragment), fragment) end
      assert(host.thread "assert(select(2, pcall(require, 'gpulua.mpi')):find 'only the thread')")
      local mpi = require "gpulua.mpi"
      assert(host.fork(function() fails("fork", mpi.reduce, {1}) end))
      assert(mpi.reduce {1} == 2)
      if rank == 0 then fails("rank 1 has ended", mpi.reduce, {1}) end
      shim.finalize()
      fails("rank 1 has ended", mpi.reduce, {1})]]}))
  end)

  on_cpu("a rank may close its state while another waits in a call of the host's", function()
    assert.are.equal("", output(2, {build .. "/spec_host", SHIM .. [[
      local rank = shim.start()
      -- Finalised after the module.
      ending = setmetatable({}, {__gc = function() if rank == 1 then shim.barrier() end shim.finalize() end})
      assert(require("gpulua.mpi").reduce {1} == 2)
      if rank == 0 then shim.barrier() end]]}))
  end)
end)
