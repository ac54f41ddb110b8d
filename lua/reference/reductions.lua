return {title = "Reductions", page = "reductions.md", entries = [=[
x:reduce(op?: Operator|"mean"|"var"|"std", options?) -> Reduced
  The elements combined by `op`, which is as in a scan. The result is a Lua value or, with segments, an array with one
  for each. With nothing to reduce it is `empty`, else `init`, else the identity of `add mul and or xor`, else an error.
  * ddof: integer -- for `"var"` and `"std"`, as in `var`
  + sum
  > gpu.array {3, 9, 4}:reduce "mul"    --> 108

x:sum(options?) -> Reduced
  The total. That of nothing is 0, and that of a mask is its count of true elements.
  * init: Single -- goes in front of every segment; not for `argmin`, `argmax` or a statistic such as `mean`
  * empty: Single -- the result where nothing is left to reduce; `0/0` makes integer results `f64`
  * dtype: Dtype -- the type to accumulate in, as in a scan; for a statistic, the float type of the result
  * where: List -- a mask; only the elements where it is true count; with `axis` it is broadcast
  * skipnan: boolean -- NaN and gaps count as absent
  * spread: boolean -- gives an array of `#x`, in which each element has its segment's result, or the whole's
  * out: Array -- the array to write and return: of one element, one for each segment, or `#x` with `spread`
  * carry: table -- as in `scan`, for the result of all chunks so far; not with segments
  * serial: boolean -- as in `scan`
  * associative: boolean -- as in `scan`
  + segments
  > x = gpu.array {3, 9, 4, 9}
  > x:sum()                             --> 25
  > x:sum {by = {2, 1, 1, 2}}           --> i64[2] {13, 12}
  > x:sum {every = 2, spread = true}    --> i64[4] {12, 12, 13, 13}

x:min(options?) -> Reduced
  The least element, or NaN if there is one. That of nothing needs `empty` or `init`.
  + sum
  > gpu.array {3, 9, 4}:min()    --> 3

x:max(options?) -> Reduced
  The greatest element, or NaN if there is one. That of nothing needs `empty` or `init`.
  + sum
  > gpu.array {3, 9, 4}:max()    --> 9

x:mean(options?) -> Reduced
  The average, as `f64`, or for halves as `f32`. That of nothing is NaN.
  + sum
  > x = gpu.array {3, 9, 4, 9}
  > x:mean {where = x:lt(5)}    --> 3.5

x:count(options?) -> Reduced
  How many elements there are, of any kind. NaN and gaps count unless `skipnan` is set.
  + sum
  > x = gpu.array {3, 0 / 0, 4}
  > x:count {skipnan = true}    --> 2
  > x:count {by = {7, 8, 7}}    --> i64[2] {2, 1}

x:distinct(options?) -> Reduced
  How many different values there are, of any kind. NaNs are one value, and so are -0 and 0. It takes no `carry`.
  + sum
  > gpu.array {"b", "a", "b"}:distinct()    --> 2

x:var(options?) -> Reduced
  The variance. It is NaN with too few elements, or with one that is not finite. Dates count as their seconds.
  * ddof: integer -- the sum of squares is divided by the number of elements less this; by default 1
  + sum
  > gpu.array {1, 3}:var()             --> 2.0
  > gpu.array {1, 3}:var {ddof = 0}    --> 1.0

x:std(options?) -> Reduced
  The standard deviation, which is the square root of the variance.
  + var
  > gpu.array {1, 3, 5}:std()    --> 2.0

x:cov(y: List, options?) -> Reduced
  The covariance of two arrays. `skipnan` leaves out each position where either is NaN.
  + var
  > gpu.array {1, 3, 5}:cov {6, 4, 2}    --> -4.0

x:corr(y: List, options?) -> Reduced
  Pearson's correlation, from -1 to 1. It is NaN where either array is constant. `skipnan` is as in `cov`.
  + var
  > gpu.array {1, 3, 5}:corr {6, 4, 2}    --> -1.0

x:median(options?) -> Reduced
  The middle value, or the mean of the two in the middle: `x:quantile(0.5)`.
  + sum
  > gpu.array {3, 9, 4, 9}:median()    --> 6.5

x:quantile(q: number|number[], options?) -> Reduced, ...
  The quantile `q`, from 0 to 1, by linear interpolation. It is a float, or for dates a date, and NaN if an element is
  or there is none. A list of `q` gives a result for each, and `out` is then a list of up to 8 arrays. It takes no
  `carry`.
  + sum
  > gpu.array {30, 10, 20}:quantile {0.25, 1}    --> 15.0, 30.0

x:argmin(options?) -> Reduced
  The first position of the least element, or of a NaN. It counts along an `axis`, else in the whole array.
  + sum
  > gpu.array {3, 9, 3}:argmin()    --> 1

x:argmax(options?) -> Reduced
  The first position of the greatest element, or of a NaN. It counts along an `axis`, else in the whole array.
  + sum
  > gpu.array {3, 9, 9}:argmax()    --> 2

mask:any(options?) -> Reduced
  Whether any element is true. With nothing to reduce, it is false.
  + sum
  > gpu.array {3, 9, 4}:gt(8):any()    --> true

mask:all(options?) -> Reduced
  Whether all elements are true. With nothing to reduce, it is true.
  + sum
  > gpu.array {3, 9, 4}:gt(8):all()    --> false
]=]}
