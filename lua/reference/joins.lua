return {title = "Selecting, searching and joining", page = "joins.md", entries = [=[
x:select(mask: List, options?) -> Array
gpu.select(columns: Keys, mask: List, options?) -> Array, ...
gpu.select(t: Columns, mask: List) -> Columns
  The elements where the mask is true, in order, or those rows of a [table](tables.md). A list of up to 8 columns takes
  one pass, and gives a result for each.
  * axis: integer -- the mask is plain, and picks whole rows or columns along that axis; several arrays have one shape
  * out: Array|Array[] -- has room for all, takes the result at its start, and is returned; nothing then waits
  * out_count: Array -- with out: one integer, which takes the result's length
  > x = gpu.array {5, 0, 7, 0}
  > x:select(x:ne(0))                  --> i64[2] {5, 7}
  > gpu.select({x, x * 2}, x:gt(5))    --> i64[1] {7}, i64[1] {14}

mask:find(options?) -> Array
  The positions where the mask is true, in order.
  * out: Array -- has room for all, takes the result at its start, and is returned; nothing then waits
  * out_count: Array -- with out: one integer, which takes the result's length
  > gpu.array {5, 0, 7, 0}:eq(0):find()    --> i64[2] {2, 4}

x:runs() -> Array, Array
  The value and the length of each run of equal elements. Each NaN is a run of its own.
  > gpu.array {7, 7, 8, 7}:runs()    --> i64[3] {7, 8, 7}, i64[3] {2, 1, 1}

x:expand(counts: List|integer) -> Array
  Each element, repeated its count of times. One number serves for all.
  > gpu.array {7, 8, 9}:expand {2, 0, 1}    --> i64[3] {7, 7, 9}

sorted:search(values: List|number, options?) -> any
  For each value, the first position whose element is `>=` it, or `#sorted + 1`. An array that is not in ascending
  order is an error. One number gives a Lua integer, and more give an array.
  * side: "left"|"right" -- with `"right"` the test is `>`
  * axis: integer -- seeks each line of the values in its own line of `sorted`, and always gives an array
  > edges = gpu.array {10, 20, 20, 30}
  > edges:search {5, 20, 99}    --> i64[3] {1, 2, 5}
  > edges:search(11)            --> 2

x:lookup(keys: List, options?) -> Array
gpu.lookup(columns: Keys, keys: Keys, options?) -> Array
  Each element's first position in `keys`, or 0. With lists of columns, whole rows match. NaN matches nothing.
  * match: "exact"|"before"|"after" -- the last column finds the nearest value at or before its own, or at or after it
  * within: number -- how far off that may be; in seconds, for dates
  > gpu.array {"JFK", "XXX", "SEA"}:lookup {"SEA", "JFK"}    --> i64[3] {2, 0, 1}
  > gpu.lookup({5, 19, 20}, {20, 10}, {match = "before"})    --> i64[3] {0, 2, 1}

x:join(right: List, options?) -> Array, Array
gpu.join(left: Keys, right: Keys, options?) -> Array, Array
  The positions in `left` and in `right` of each pair of equal keys, in the order of `left` and then of `right`.
  * how: "inner"|"left" -- with `"left"`, a row of `left` that matches nothing pairs with 0
  > gpu.join({7, 9, 8}, {8, 7, 7})    --> i64[3] {1, 1, 3}, i64[3] {2, 3, 1}
]=]}
