return {title = "Laziness and timing", page = "laziness.md", entries = [=[
x:eval() -> Array
  Computes and stores the values of a recipe, and returns `x`.
  > gpu.array {3, 1, 4}:scan():eval()    --> i64[3] {3, 4, 8}

x:explain() -> string
  The passes and bytes that storing `x` would take, as text. It computes nothing.
  > x = gpu.array {3, 1, 4}
  > x:diff():abs():scan():explain():match "%d+ pass"    --> 1 pass

gpu.tier(name?: string) -> string
  How a GPU runs this state's passes; the results are the same. A name sets it: `"auto"` interprets an expression until
  it is hot and has been compiled in the background, `"compiled"` waits for the compiler, and `"interpreted"` compiles
  only what is too large to interpret. The default is `GPULUA_TIER`, else `"auto"`.
  > before = gpu.tier()
  > gpu.tier "compiled"    --> compiled
  > gpu.tier(before)

gpu.await_compiles()
  Compiles, in parallel, the passes that this process has interpreted in the tier `"auto"`, and waits until their
  kernels are ready. If there are none, as on the CPU, it returns at once.
  > x = gpu.array {3, 1, 4}
  > x:scan()    --> i64[3] {3, 4, 8}
  > gpu.await_compiles()
  > x:scan()    --> i64[3] {3, 4, 8}

gpu.stats() -> Counts
  Counts since the process started: `passes`, `interpreted` (those passes that a GPU interpreted), `launches`,
  `compiles` and `cache_hits`.
  > x = gpu.array {5, 9, 4}
  > before = gpu.stats().passes
  > gpu.max(x:scan "max" - x)      --> 5
  > gpu.stats().passes - before    --> 1

gpu.time(fn: function, ...: any) -> number, ...
  The seconds that the work of `fn(...)` took, and then its results. The arrays that it returns are evaluated.
  To time compiled kernels, run it once before, and call `gpu.await_compiles`.
  > seconds, totals = gpu.time(gpu.scan, {3, 1, 4})
  > seconds > 0, totals    --> true, i64[3] {3, 4, 8}
]=]}
