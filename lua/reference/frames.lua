return {title = "Frames", page = "frames.md", entries = [=[
gpu.record(work: function) -> Frame
  Calls the function once, and keeps its work instead of running it. Calling the frame replays that on the same arrays,
  as one CUDA graph.
  > x, dt = gpu.zeros(2), gpu.full({}, 0.5)
  > frame = gpu.record(function() x:assign(x + dt) end)
  > frame()
  > dt[1] = 2
  > frame()
  > x    --> f64[2] {2.5, 2.5}

frame:free()
  Waits for the frame's replays, and gives its memory back. `<close>` does the same.
  > frame = gpu.record(function() end)
  > frame:free()
  > frame()    --> error: the frame was freed
]=]}
