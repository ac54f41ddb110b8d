-- gpulua.mpi: the ranks' arrays, in rank order, count as one.

local files = require "mpi.files"
local gpu = require "gpulua"
local groups = require "mpi.groups"
local indexing = require "mpi.indexing"
local native = require "mpi.native"
local neighbours = require "mpi.neighbours"
local ranks = require "mpi.ranks"
local totals = require "mpi.totals"

native.choose_gpu(native.rank_in_node)

-- The metatable explains a call of a name that is not there.
local mpi = setmetatable({rank = native.rank, size = native.size}, getmetatable(gpu))
mpi.scan = ranks.collective("scan", neighbours.scan, 3)
mpi.diff = ranks.collective("diff", neighbours.diff, 3)
mpi.reduce = ranks.collective("reduce", totals.reduce, 3)
mpi.groups = ranks.collective("groups", groups.new, 1)
mpi.gather = ranks.collective("gather", indexing.gather, 3)
mpi.scatter = ranks.collective("scatter", indexing.scatter, 4)
if native.read then -- the host allows files
  mpi.load = ranks.collective("load", files.load, 1)
  mpi.save = ranks.collective("save", files.save, 2)
end
return mpi
