return {title = "Scans, differences and segments", page = "operations.md", entries = [=[
x:scan(op?: Operator|"mean"|"var"|"std", options?) -> Array
  The running result of `op`. That is `"add"` (the default), `"mul"`, `"min"`, `"max"`, `"and"`, `"or"`, `"xor"`,
  `"first"`, `"last"`, `"mean"`, `"var"`, `"std"` or an associative `function(earlier, later)`.
  * exclusive: boolean -- each result leaves its own element out, starting from `init` or the operator's identity
  * init: Operand -- goes in front of every segment, and must fit the type; an array of `#x` values is read at the first
    element met in each segment, and with `axis` is broadcast; not for `"mean"`, `"var"` or `"std"`
  * reverse: boolean -- each segment is scanned from its end; the earlier operand is the one met first
  * window: number -- each result combines only that many last elements of its segment or, with `exclusive`, that many
    before it; `init` precedes every window
  * on: List -- numbers or dates that never fall within a segment. A window then holds the elements up to its own whose
    `on` is greater than its own minus `window`, which for dates is in seconds
  * min_count: integer -- a window in which fewer elements count gives NaN; integer results become `f64`
  * ddof: integer -- for `"var"` and `"std"`, as in `var`
  * skipnan: boolean -- NaN and gaps count as absent, and their positions show the result so far
  * dtype: Dtype -- the type to accumulate in; by default `add` and `mul` widen `bool` and every integer but `u64` to
    `i64` and halves to `f32`, and all else keeps its type
  * out: Array -- the array to write and return; it may be `x` or the keys
  * carry: table -- empty at first, and updated by each call, so that chunks passed in order give what the whole array
    would; not with `reverse`, `by`, `axis` or `offsets`
  * serial: boolean -- goes from left to right within each segment, which gives a loop's bits, and a function need not
    be associative; not with `window`
  * associative: boolean -- skips the test that refuses a function which is plainly not associative
  + segments
  > x = gpu.array {3, 1, 4, 1}
  > x:scan()                                --> i64[4] {3, 4, 8, 9}
  > x:scan "max"                            --> i64[4] {3, 3, 4, 4}
  > x:scan {exclusive = true, init = 10}    --> i64[4] {10, 13, 14, 18}
  > x:scan {runs = {7, 7, 8, 8}}            --> i64[4] {3, 4, 4, 5}
  > x:scan("mean", {window = 2})            --> f64[4] {3.0, 2.0, 2.5, 2.5}
  > x:scan {window = 5, on = {0, 3, 5, 20}}  --> i64[4] {3, 4, 5, 1}

x:fillnan(how: Operand, options?) -> Array
  Replaces NaN, and the gaps of dates. `how` is a value or an array of them; `"forward"` or `"backward"`, for the
  nearest value before or after it in its segment; or `"linear"`, for the straight line between those two. The type is
  kept.
  * limit: integer -- fills only that many of each run of NaN or, with a value, of each segment
  * on: List -- for `"linear"`: numbers or dates that never fall within a segment, in place of the positions
  * out: Array -- the array to write and return; it may be `x`
  + segments
  > x = gpu.array {1, 0/0, 0/0, 7, 0/0}
  > x:fillnan(0)                         --> f64[5] {1.0, 0.0, 0.0, 7.0, 0.0}
  > x:fillnan("forward", {limit = 1})    --> f64[5] {1.0, 1.0, nan, 7.0, 7.0}
  > x:fillnan "linear"                   --> f64[5] {1.0, 3.0, 5.0, 7.0, nan}

x:diff(op?: Operator|"sub"|"div", options?) -> Array
  `op(element, neighbour)` at each position. `op` is `"sub"` (the default), `"div"`, or as in a scan, but no statistic.
  An element with no neighbour in its segment is copied.
  * side: "left"|"right" -- the neighbour is `x[i - lag]` with `"left"` (the default), or `x[i + lag]` with `"right"`
  * lag: integer -- the distance to the neighbour; by default 1
  * edge: Scalar -- the result, instead of the copy, where there is no neighbour; `0/0` makes integer results `f64`
  * outside: Scalar -- the value of neighbours beyond the array's end, or with `axis` the line's, where it wins over
    `edge`; not with `by`
  * valid: integer -- the array, or with `axis` each line, counts as that long, and the rest is copied
  * dtype: Dtype -- the type to compute in; by default the type is kept, but unsigned values subtract in the next signed
    type, and `u64` and `bool` as `i64`
  * out: Array -- the array to write and return, in whose type integers wrap; it may be `x` or the keys
  * carry: table -- as in `scan`; not with `side = "right"` or `valid`
  + segments
  > x = gpu.array {4, 2, 1, 1}
  > x:diff()                   --> i64[4] {4, -2, -1, 0}
  > x:diff {edge = 0}          --> i64[4] {0, -2, -1, 0}
  > x:diff {side = "right"}    --> i64[4] {2, 1, 0, 1}
  > x:diff "div"               --> f64[4] {4.0, 0.5, 0.5, 1.0}

gpu.segments(options, length?: integer|integer[]) -> Array, Array
  Each segment's first position, and its length. One option says what the segments are; `every` needs the length,
  and `axis` the shape. Other calls take at most one of the same options, and then treat each segment as an array of its
  own.
  * runs: Keys -- a segment is a run of adjacent equal keys, in one column or a list of up to 8; NaN equals nothing
  * heads: List -- a segment goes from one true flag up to the next; position 1 always starts one
  * every: integer -- a segment has that many elements; the last may be shorter
  * axis: integer -- a segment is a line along that axis of the shape, counted from 1, or back from -1; reductions drop
    the axis, and positions count along it
  * offsets: List -- segment `s` has the positions `offsets[s] + 1` to `offsets[s + 1]`, which may be none; they rise
    from 0 to the length
  * by: Keys|Groups -- a segment is all elements with equal keys, wherever they stand; results stay at their elements'
    positions, and reductions come in key order
  > firsts, lengths = gpu.segments {runs = {7, 7, 8, 7}}
  > firsts     --> i64[3] {1, 3, 4}
  > lengths    --> i64[3] {2, 1, 1}

x:heads(differ?: function) -> Array
  A mask of the first element of each run. `differ(earlier, later)` replaces `~=`.
  > gpu.array {7, 7, 8, 7}:heads()    --> bool[4] {true, false, true, true}

x:tails(differ?: function) -> Array
  A mask of the last element of each run. `differ(earlier, later)` replaces `~=`.
  > gpu.array {7, 7, 8, 7}:tails()    --> bool[4] {false, true, true, true}

counts:offsets() -> Array
  `#counts + 1` running totals from 0, as the option `offsets` takes them.
  > gpu.array {2, 0, 1}:offsets()    --> i64[4] {0, 2, 2, 3}
]=]}
