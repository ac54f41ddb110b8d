return {title = "Views and moves", page = "arrays.md", entries = [=[
x:slice(i: integer, j?: integer, step?: integer, options?) -> Array
gpu.slice(t: Columns, i: integer, j?: integer, step?: integer) -> Columns
  A view of positions `i` to `j`, which work as in `string.sub`. It shares the memory of `x`, and can be written. A
  negative step counts down from `i`. The options may follow any of the numbers. A [table](tables.md) gives a
  table of such views.
  * axis: integer -- the positions count along this axis, and the others are kept whole
  > x = gpu.array {1, 2, 3, 4, 5}
  > x:slice(-2)         --> i64[2] {4, 5}
  > x:slice(1, -1, 2)   --> i64[3] {1, 3, 5}
  > gpu.array {{1, 2, 3}, {4, 5, 6}}:slice(2, 3, {axis = 2}):sum()    --> 16

x:reverse(options?) -> Array
  A view with the last element first. It shares the memory of `x`, and can be written.
  * axis: integer -- reverses only this axis, and keeps the shape
  > gpu.array {3, 1, 4}:reverse()    --> i64[3] {4, 1, 3}

x:reshape(shape: Shape) -> Array
  A view with that shape, in row-major order. It has up to 8 lengths, of which one may be -1, to be inferred.
  > table.unpack(gpu.range(1, 6):reshape {-1, 3}.shape)    --> 2, 3

x:transpose(order?: integer[]) -> Array
  A view with the axes reversed, or in that order: its axis `k` is axis `order[k]` of `x`.
  > table.unpack(gpu.array {{1, 2, 3}, {4, 5, 6}}:transpose():totable())    --> 1, 4, 2, 5, 3, 6
  > table.unpack(gpu.zeros {480, 640, 3}:transpose {3, 1, 2}.shape)         --> 3, 480, 640

x.shape -> integer[]?
  The lengths of the dimensions, as a new list. It is nil for a plain array, which has one dimension.
  > table.unpack(gpu.zeros {2, 3}.shape)    --> 2, 3

x:assign(y: Operand) -> Array
  Writes a scalar, or an array that has the same length or [broadcasts](arrays.md#broadcasting) to the shape of `x`,
  and returns `x`. The two may overlap in any way.
  > x = gpu.array {3, 1, 4}
  > x:slice(2):assign(0)
  > x    --> i64[3] {3, 0, 0}

x:shift(k: integer, options?) -> Array
  `x[i - k]` at each position `i`. It has no `carry`; across chunks, `diff "last"` with `lag` and `edge` does the same.
  * fill: Scalar -- the value where that is outside the array or segment; by default 0, `""` or a gap. `0/0` makes
    integers `f64`
  * out: Array -- the array to write and return; it may be `x`
  + segments
  > gpu.array {3, 1, 4}:shift(1, {fill = 9})    --> i64[3] {9, 3, 1}

gpu.concat(...: List|{axis:integer}) -> Array
gpu.concat(t: Columns, ...: Columns) -> Columns
  The parts end to end. A list takes the arrays' type. With `{axis = k}` after them, they are joined along that axis,
  and their shapes must agree along the others. The columns of [tables](tables.md) are matched by name.
  > gpu.concat({0}, gpu.array {3, 1, 4})    --> i64[4] {0, 3, 1, 4}
  > table.unpack(gpu.concat(gpu.zeros {2, 3}, gpu.zeros {2, 1}, {axis = 2}).shape)    --> 2, 4
]=]}
