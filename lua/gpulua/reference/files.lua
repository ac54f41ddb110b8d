return {
  title = "Files",
  page = "files.md",
  {
    "gpu.read_csv(path: string, options?) -> Columns",
    about = [[Reads a CSV file into a table of the columns by name, and their names in order at 1, 2, ... The path `"-"`
      is standard input.]],
    options = {
      {"types: table<string, string>", [[by name, a column's dtype, `"text"` or `"date"`; a cell that does not fit is an
        error]]},
      {"header: boolean", "true if the first row holds names even though all are numbers or dates"},
    },
    example = [[
      assert(io.open("rain.csv", "w")):write("city,rain\nOslo,2.5\nLima,0\n"):close()
      t = gpu.read_csv "rain.csv"
      t.city    --> text[2] {"Oslo", "Lima"}
      t.rain    --> f64[2] {2.5, 0.0}
    ]],
  },
  {
    "gpu.load(path: string) -> Array",
    about = "Reads a `.npy` file. One with more dimensions loads flat, in row order, with the list `x.shape`.",
    example = [[
      gpu.save("x.npy", gpu.array {3, 1, 4})
      gpu.load "x.npy"    --> i64[3] {3, 1, 4}
    ]],
  },
  {
    "gpu.save(path: string, x: List, options?)",
    about = "Writes a `.npy` file. An old one is replaced whole or not at all.",
    options = {{"shape: integer[]", "the dimensions, which must hold `#x` elements; by default `x.shape`, else one"}},
    example = [[
      gpu.save("grid.npy", gpu.array {1, 2, 3, 4, 5, 6}, {shape = {2, 3}})
      gpu.load "grid.npy"    --> i64[6] {1, 2, 3, 4, 5, 6}
    ]],
  },
  {
    "x.shape -> integer[]?",
    about = "The dimensions of the `.npy` file that `x` was loaded from. It is nil if there was just one.",
    example = [[
      gpu.save("grid.npy", gpu.array {1, 2, 3, 4, 5, 6}, {shape = {2, 3}})
      table.unpack(gpu.load "grid.npy".shape)    --> 2, 3
    ]],
  },
}
