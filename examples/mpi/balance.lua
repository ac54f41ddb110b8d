-- The running balance of a ledger that is spread over many processes, and its largest fall from a peak:
--   mpirun -n 4 gpulua balance.lua amounts.npy balances.npy
local mpi = require "gpulua.mpi"

local input, output = arg[1], arg[2]
assert(output, "usage: mpirun -n RANKS gpulua balance.lua INPUT.npy OUTPUT.npy")

local amounts = mpi.load(input)
local balances = mpi.scan(amounts)
mpi.save(output, balances)

-- Element-wise work needs no messages. Every rank gets the result of a reduction.
local fall = mpi.reduce(mpi.scan(balances, "max") - balances, "max")
local final = mpi.reduce(balances, "last")
if mpi.rank == 0 then
  print(("%d ranks: the final balance is %s, and the largest fall is %s"):format(mpi.size, final, fall))
end
