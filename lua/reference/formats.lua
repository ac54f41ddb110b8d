return {title = "NumPy and Parquet files", page = "formats.md", entries = [=[
gpu.load(path: string) -> Array|table
  Reads a `.npy` file, or a `.npz` archive as a table of arrays by name. An array has its shape; `datetime64` gives
  dates, and strings give text.
  > gpu.save("x.npy", gpu.array {3, 1, 4})
  > gpu.load "x.npy"    --> i64[3] {3, 1, 4}

gpu.save(path: string, x: List|table, options?)
  Writes a `.npy` file, with dates as `datetime64`. A path that ends in `.npz` takes a table of arrays by name. An old
  file is replaced whole or not at all.
  * shape: integer[] -- for `.npy`: the dimensions, which must hold `#x` elements; by default `x.shape`, else one
  * compressed: boolean -- for `.npz`: compress the arrays, as `numpy.savez_compressed` does
  > gpu.save("grid.npy", gpu.array {1, 2, 3, 4, 5, 6}, {shape = {2, 3}})
  > gpu.load "grid.npy"    --> i64[2, 3] {{1, 2, 3}, {4, 5, 6}}

gpu.read_parquet(path: string, options?) -> Columns
  Reads a local Parquet file into a table of columns, through libduckdb. Nulls give the types that gaps give in
  `read_csv`. A column of a type that arrays lack is an error.
  * columns: string[] -- the names of the columns to keep, in that order
  > gpu.write_parquet("rain.parquet", {city = {"Oslo", "Lima"}, rain = {2.5, 0}})
  > gpu.read_parquet("rain.parquet", {columns = {"rain"}}).rain    --> f64[2] {2.5, 0.0}

gpu.write_parquet(path: string, columns: table)
  Writes a table of columns, in the order that `write_csv` does, so that `read_parquet` gives their types and values
  back. An old file is replaced whole or not at all.
  > gpu.write_parquet("n.parquet", {n = gpu.array({1, 2}, "u8")})
  > gpu.read_parquet "n.parquet".n    --> u8[2] {1, 2}
]=]}
