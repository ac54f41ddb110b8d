return {title = "Lua functions and several columns", page = "functions.md", entries = [=[
x:map(fn: function, options?) -> Array, ...
gpu.map(fn: function, ...: any, options?) -> Array, ...
  Compiles a plain Lua function for the device, and applies it at each position. It is given an element of each operand,
  and each of its results makes an array. It may branch, loop and read captured arrays.
  * dtype: Dtype|Dtype[] -- casts the result; a list for several results
  * out: Array|Array[] -- the array to write and return; a list for several results
  > gpu.array {1, -2, 7}:map(function(v) return v > 5 and 5 or v end)    --> i64[3] {1, -2, 5}
  > gpu.map(function(a, b) return a * b + 1 end, {1, 2}, {3, 4})         --> i64[2] {4, 9}

gpu.zip(...: Operand) -> Zip
  Joins 1 to 8 columns of one length, for `zip:scan` and `zip:reduce`, which is all that a zip offers. All but one
  column may be scalars. With `axis`, shapes [broadcast](arrays.md#broadcasting).
  > gpu.zip({1, 2}, {3, 4}):reduce()    --> 3, 7

zip:scan(op?: Operator, options?) -> Array, ...
  A scan of rows, which gives an array for each column. A function is given the earlier row's columns, then the later
  row's, and returns a row. A named operator works on each column alone.
  * init: Operand[] -- as in `scan`, for each column
  * dtype: Dtype[] -- as in `scan`, for each column
  * out: Array[] -- as in `scan`, for each column
  + scan
  > function compose(a1, b1, a2, b2) return a1 * a2, a2 * b1 + b2 end
  > gpu.zip({2, 2, 3}, {1, 1, 1}):scan(compose)    --> i64[3] {2, 4, 12}, i64[3] {1, 3, 10}

zip:reduce(op?: Operator, options?) -> Reduced, ...
  A reduction of rows, which gives a result for each column. `op` is as in `zip:scan`.
  * init: Single[] -- as in `reduce`, for each column
  * empty: Single[] -- as in `reduce`, for each column
  * dtype: Dtype[] -- as in `reduce`, for each column
  * out: Array[] -- as in `reduce`, for each column
  + reduce
  > gpu.zip({1, 2}, {4, 3}):reduce "max"    --> 2, 4

gpu.recurrence(a: Operand, b: Operand, options?) -> Array
  `y[i] = a[i] * y[i - 1] + b[i]`, in one pass. Floats keep their type, and integers widen as in a sum.
  * init: Operand -- `y[0]`, or an array that is read at the first element met in each segment; without it the first `y`
    is `b`
  * reverse: boolean -- each segment is taken from its end
  * out: Array -- the array to write and return; it may be `a` or `b`
  * carry: table -- as in `scan`
  * serial: boolean -- goes from left to right within each segment, which gives a loop's bits
  + segments
  > gpu.recurrence(0.5, gpu.array({1, 2, 4}, "f32"), {init = 2})    --> f32[3] {2.0, 3.0, 5.5}
]=]}
