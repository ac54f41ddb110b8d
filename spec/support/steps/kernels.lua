-- A step that overwrites `target` with a user's kernel, which copies another variable's bytes.
local calls = require "spec.support.steps.calls"
local types = require "spec.support.types"
local gpu = require("spec.support").gpu

local COPY = [[
__global__ void copy(const void *from, void *to, int bytes) {
  for (int i = threadIdx.x; i < bytes; i += blockDim.x) ((char *)to)[i] = ((const char *)from)[i];
}]]

return function(p, target)
  local x, dtype = p:any(), target.dtype
  if x.dtype ~= dtype then x = p:call("cast", x, dtype) end
  if target.array.device == "cpu" then return calls.assign(p, target, x) end
  local copy = gpu.kernel {source = COPY, name = "copy", args = {dtype .. "[]", "out " .. dtype .. "[]", "i32"}}
  p:note("a kernel copies %s to %s", x.label, target.label)
  local ok, message = pcall(copy, {grid = 1, block = 32}, x.array, target.array, p.length * types[dtype].size)
  if ok then return p.store(target, p.values(x)) end
  assert(message:find "only packed elements", message)
end
