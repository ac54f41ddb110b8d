return {title = "Sorting", page = "sorting.md", entries = [=[
x:sort(options?) -> Array
gpu.sort(t: Columns, order: table) -> Columns
  The elements in ascending order. Sorting is stable, and NaN comes last in both directions. Each segment is sorted
  within its own positions. For a [table](tables.md), `order` has `keys`, which is a column's name or a list of up to 8,
  and perhaps `descending`.
  * descending: boolean|boolean[] -- the greatest comes first; a list has an entry for each key
  * out: Array -- the array to write and return, which may be the input
  + segments
  > gpu.array {3, 1, 4}:sort()                 --> i64[3] {1, 3, 4}
  > gpu.array {3, 1, 4, 2}:sort {every = 2}    --> i64[4] {1, 3, 2, 4}

x:argsort(options?) -> Array
gpu.argsort(keys: Keys, options?) -> Array
  The positions of the elements, in the order of `sort`. In a list of keys, the first is the major one. With `axis` they
  count along it.
  + sort
  > gpu.array {3, 1, 4}:argsort()         --> i64[3] {2, 1, 3}
  > gpu.argsort {{2, 1, 2}, {9, 9, 3}}    --> i64[3] {2, 3, 1}

x:rank(options?) -> Array
gpu.rank(keys: Keys, options?) -> Array
  Each element's place in the order of `sort`, from 1 in each segment.
  * ties: "first"|"min"|"dense" -- equal elements count in turn (the default), share the least place, or count as one
  + sort
  > gpu.array {7, 9, 7}:rank()                   --> i64[3] {1, 3, 2}
  > gpu.array {7, 9, 7}:rank {ties = "dense"}    --> i64[3] {1, 2, 1}

x:top(k: integer, options?) -> Array, Array
  The `k` greatest elements in order, and their positions, as a stable sort would give them. With segments, up to `k` of
  each, one segment after another; `axis` shortens that axis.
  * smallest: boolean -- the least instead
  * out: Array[] -- the two arrays to write and return
  + segments
  > gpu.array {3, 9, 4, 9}:top(3)    --> i64[3] {9, 9, 4}, i64[3] {2, 4, 3}
]=]}
