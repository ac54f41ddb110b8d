-- One .npy file, of which each rank reads or writes its own part.

local arguments = require "mpi.arguments"
local forms = require "mpi.forms"
local gpu = require "gpulua"
local native = require "mpi.native"
local ranks = require "mpi.ranks"

local files = {}

---@param path any
local function check_path(path)
  if type(path) ~= "string" or path:find "%z" or path == "-" then
    ranks.fail("the path must be the name of a file, not %s", path)
  end
end

---@param path any
---@return gpulua.Array
function files.load(path)
  check_path(path)
  local rows <close>, decimals, gaps = native.read(path, native.rank, ranks.size)
  local x = rows:to(gpu.device()):eval()
  -- Only another rank's rows may have gaps.
  local call = {path, decimals and native.ticks.to_dates(x, decimals, gaps) or x}
  arguments.agree(call)
  return call[2]:eval()
end

--- Rank 0 starts a temporary file, all fill it, and rank 0 renames it once all have.
---@param path any
---@param x any
function files.save(path, x)
  check_path(path)
  local call = {path, (arguments.array(x, "the array"))}
  local layout = arguments.agree(call)[call[2]]
  local plain, form = forms.split(call[2])
  if form.name == "text" then ranks.fail 'text cannot be saved as .npy; x:cast("i32") gives its codes' end
  local part <close> = plain:to "cpu":eval()
  local started = ranks.own == 1 and {native.create(path, part.dtype, layout.total, form.decimals)} or {}
  local writer <close> = started[1]
  local file = ranks.share {name = started[2], header_bytes = started[3]}[1]
  native.write(file.name, file.header_bytes, layout.before[ranks.own], part)
  ranks.agree()
  if writer then native.publish(writer) end
end

return files
