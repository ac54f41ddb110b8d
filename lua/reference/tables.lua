return {title = "Tables", page = "tables.md", entries = [=[
gpu.table(columns: table) -> Columns
  A table with the columns by name, and their names in order at 1, 2, ...: those that `columns` lists, then the others
  by name. Lists become arrays, all of one length. Reading a name that it lacks is an error, so test with `rawget`. A
  new column joins the order, and calls skip one that has been set to nil. It prints as a grid.
  > t = gpu.table {"key", "n", key = {"a", "b"}, n = {1, 2}}
  > t.double = t.n * 2
  > table.concat(t, " ")    --> key n double
  > t.Key                   --> error: there is no column 'Key'; the nearest is 'key'

gpu.describe(t: Columns|List) -> Columns
  A table with a row for each column of `t`: its name as `column`, how many values it has as `count`, its `gaps`, and
  the `mean`, `std`, `min`, `median` and `max` of numbers. If `t` has dates, `earliest` and `latest` give their range.
  > d = gpu.describe {rain = {2.5, 0 / 0, 0.5}, city = {"Oslo", "Lima", "Oslo"}}
  > d.column, d.gaps, d.mean    --> text[2] {"city", "rain"}, i64[2] {0, 1}, f64[2] {nan, 1.5}

gpu.show(t: Columns|List, options?)
  Prints a table or an array as a grid. An array with a shape has a row for each line along its last axis.
  * rows: number -- how many to print, half from each end; `math.huge` for all. By default 10, or all of up to 20
  * width: number -- columns that do not fit so many characters are only named; by default 120
  * zone: string -- the time zone whose clock the dates are printed by; by default UTC
  > t = gpu.table {n = gpu.range(1, 30)}
  > #t.n    --> 30
  > gpu.show(t, {rows = 2})
]=]}
