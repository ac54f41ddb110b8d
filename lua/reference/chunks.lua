return {title = "Files in pieces", page = "chunks.md", entries = [=[
gpu.chunks(path: string, rows: integer, options?) -> function, ...
  An iterator over a `.npy`, CSV or Parquet file of any size, `rows` at a time, in the form that `load`, `read_csv` or
  `read_parquet` gives. The next piece is read meanwhile. The first piece fixes the types, and labels only grow. The
  options are for CSV, and `columns` for Parquet too.
  + read_csv
  > gpu.save("x.npy", gpu.range(1, 5))
  > sums = {}
  > for x in gpu.chunks("x.npy", 2) do sums[#sums + 1] = x:sum() end
  > table.unpack(sums)    --> 3, 7, 5

gpu.writer(path: string, options?) -> Writer
  Starts a `.npy` or CSV file that is written part by part. It appears whole when the writer is closed. The rows of
  one that is never closed are kept beside it, and reported.
  * zone: string -- for CSV, the [time zone](dates.md#time-zones) whose clock and offset dates are written with
  > do local w <close> = gpu.writer "x.npy"; w:write {1, 2}; w:write {3} end
  > gpu.load "x.npy"    --> i64[3] {1, 2, 3}

writer:write(part: List|Columns)
  Appends an array to a `.npy` file, or a table of columns to a CSV file. Types, names and the shape of a row must be
  those of the first part. A failure of the disk may be raised by the next `write`, or by `close`.
  > writer = gpu.writer "rain.csv"
  > writer:write {rain = {2.5, 0}}
  > writer:write {snow = {1.5}}    --> error: the first part had no column 'snow'
  > writer:close()

writer:close()
  Puts the finished file in place, as the end of a `<close>` variable's block does. An error that leaves the block
  discards it.
  > writer = gpu.writer "rain.csv"
  > writer:write {rain = {2.5, 0}}
  > writer:close()
  > gpu.read_csv "rain.csv".rain    --> f64[2] {2.5, 0.0}
]=]}
