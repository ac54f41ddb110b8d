-- Empties the caches of blocks, and gives how many are live.
local resource = ...
local gpu, live = failing.open(), 0
for _, device in ipairs(gpu.device() == "cpu" and {{name = "cpu"}} or gpu.devices()) do
  gpu.device(device.name)
  -- Without a cache, every block is a chance to fail.
  if resource == "device" then gpu.pool.configure {max_cached_bytes = 0} end
  gpu.pool.trim()
  live = live + gpu.pool.stats().live_blocks
end
return live
