return {title = "Devices and memory", page = "memory.md", entries = [=[
gpu.device(name?: string) -> string
  The name of the device that new arrays go to. A name sets it: `"cpu"`, `"cuda:N"`, or `"cuda"` for `"cuda:0"`.
  > before = gpu.device()
  > gpu.device "cpu"       --> cpu
  > gpu.zeros(1).device    --> cpu
  > gpu.device(before)

gpu.devices() -> Device[]
  A list of the devices that work. Each has `name`, `model`, `memory_bytes` and `processors`, and a GPU its
  `capability`.
  > memory = {}
  > for _, device in ipairs(gpu.devices()) do memory[device.name] = device.memory_bytes end
  > memory.cpu > 0    --> true

x:free()
  Gives the array up now, as the end of a `local x <close>` does. Views and results made from it stay valid.
  > x = gpu.array {3, 1, 4}
  > view = x:slice(2)
  > x:free()
  > view    --> i64[2] {1, 4}
  > x[1]    --> error: freed

gpu.pool.stats() -> Counts
  The statistics of the current device's allocator. `live_bytes` and `live_blocks` are in use, at their rounded size,
  and `cached_bytes` and `cached_blocks` are kept for reuse. `peak_bytes` is the highest `live_bytes` since the last
  trim. `hits` and `misses` count the allocations served by the cache, and by the system.
  > x = gpu.zeros(1024):eval()
  > gpu.pool.stats().live_bytes >= 8 * #x    --> true

gpu.pool.configure(options)
  Changes those settings of the current device's allocator that it names.
  * bin_growth: integer -- with 0 (the default), sizes are rounded up by at most 12.5%, and below 2 KiB to a multiple of
    256 bytes; with 2 or more, to a power of it, as in CUB's allocator
  * min_bin: integer -- the least such power; by default 0
  * max_bin: integer -- the greatest such power, by default 63; larger blocks are neither rounded nor cached
  * max_cached_bytes: number -- beyond it, the oldest cached blocks go back to the system; by default half of a GPU's
    memory, or a quarter of the host's
  * limit_bytes: number -- the most that live and cached blocks may hold together; by default `math.huge`
  * log: boolean -- writes a line for each event to standard error, as `GPULUA_POOL_LOG=1` does
  > gpu.pool.configure {limit_bytes = 1 << 20}
  > gpu.zeros(1 << 20):eval()    --> error: out of memory
  > gpu.pool.configure {limit_bytes = math.huge}

gpu.pool.trim()
  Returns cached blocks to the system, waiting for their work, and restarts `peak_bytes`.
  > gpu.pool.trim()
  > gpu.pool.stats().cached_bytes    --> 0
]=]}
