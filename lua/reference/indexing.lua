return {title = "Gather and scatter", page = "gather.md", entries = [=[
x:gather(map: List, options?) -> Array
gpu.gather(t: Columns, map: List, options?) -> Columns
  `x[map[i]]` at each position `i`. The map is any integer array. A [table](tables.md) gives those rows; it takes
  neither `axis` nor `out`, and its `fill` serves the columns of that kind, or is a table by name.
  * base: integer -- 0 if the map counts from 0; by default 1
  * bounds: "error"|"clamp"|"wrap"|"skip" -- for an index outside the array: `"error"` (the default), `"clamp"`,
    `"wrap"` or `"skip"`
  * where: List -- a mask; false positions are skipped, and their indices are not checked
  * fill: Scalar|table -- what a skipped position gives; by default 0, `""` or a gap. `0/0` makes integers `f64`
  * axis: integer -- the map counts along that axis: a plain one picks whole rows or columns, and one with as many axes
    as `x` picks one element each
  * out: Array -- the array to write and return
  > x = gpu.array {10, 20, 30}
  > x:gather {3, 1, 1}                     --> i64[3] {30, 10, 10}
  > x:gather({0, 4}, {bounds = "wrap"})    --> i64[2] {30, 10}

values:scatter(map: List, target: Array|integer, options?) -> Array
gpu.scatter(value: Operand, map: List, target: Array|integer, options?) -> Array
  Writes `target[map[i]] = values[i]`, and returns `target`. A length in its place makes a new array. Duplicates keep
  the order of `i`, so the last one wins. Floats add exactly, and are rounded once.
  * base: integer -- 0 if the map counts from 0; by default 1
  * bounds: "error"|"clamp"|"wrap"|"skip" -- for an index outside the array: `"error"` (the default), `"clamp"`,
    `"wrap"` or `"skip"`
  * where: List -- a mask; false positions are skipped, and their indices are not checked
  * axis: integer -- as in `gather`, along the target's axis; the values are broadcast. A new target has their shape,
    with the given length along the axis
  * op: Operator -- combines the slot's value with the new one; by default `"last"`
  * fill: Scalar -- what a new target's slots start as; without it a slot starts from its first value, and one that gets
    none holds the identity of `op`, or 0, `""` or a gap. `0/0` makes integers `f64`
  * dtype: Dtype -- the type of a new target; by default the type that a scan with `op` would have
  * any_order: boolean -- with `"last"` or `"first"` any duplicate may win, and a float product may round differently
    each time; both can be faster
  * associative: boolean -- as in `scan`
  > gpu.array {10, 20, 30}:scatter({2, 2, 4}, 4)    --> i64[4] {0, 20, 0, 30}
  > gpu.scatter(1, {1, 3, 3}, 3, {op = "add"})      --> i64[3] {1, 0, 2}
]=]}
