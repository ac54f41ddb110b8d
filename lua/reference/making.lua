return {title = "Making arrays", page = "arrays.md", entries = [=[
gpu.array(list: table, dtype?: Dtype) -> Array
  An array of a list's numbers, booleans or strings. Numbers give `i64`, or `f64` if any is a float. A value that does
  not fit the type is an error. A list of rows, nested up to 8 deep, gives an array with a [shape](arrays.md#shapes).
  > gpu.array {3, 1, 4}           --> i64[3] {3, 1, 4}
  > gpu.array({1, 2.5}, "f32")    --> f32[2] {1.0, 2.5}
  > gpu.array {"Oslo", "Lima"}    --> text[2] {"Oslo", "Lima"}

gpu.zeros(n: integer|Shape, dtype?: Dtype) -> Array
  `n` zeros, by default `f64`; `n` may be a shape. They take no memory until they are written or stored.
  > gpu.zeros(3)    --> f64[3] {0.0, 0.0, 0.0}

gpu.full(n: integer|Shape, value: Scalar, dtype?: Dtype) -> Array
  `n` copies of the value, by default in its own type; `n` may be a shape, and a string gives text. It takes no memory
  until it is written or stored.
  > gpu.full(3, 7)    --> i64[3] {7, 7, 7}

gpu.range(first: number, last: number, step?: number, dtype?: Dtype) -> Array
  `first + k * step`, up to and including `last`, even where a float misses that by rounding. It is `i64` if `first` and
  `step` are integers, else `f64`, and takes no memory until it is written or stored.
  > gpu.range(1, 4)            --> i64[4] {1, 2, 3, 4}
  > gpu.range(10, 0, -5)       --> i64[3] {10, 5, 0}
  > #gpu.range(0, 0.3, 0.1)    --> 4

gpu.random(n: integer|Shape, options?) -> Array
  `n` random numbers, by default `f64` in [0, 1); `n` may be a shape. Uniform values are the same on every device. They
  take no memory until they are written or stored.
  * seed: integer -- chooses the numbers; calls without it draw successive streams, which `gpu.seed` restarts
  * min: number -- the lower bound
  * max: number -- the upper bound; integer bounds give integers, both ends included
  * normal: boolean -- draws from the standard normal distribution
  * dtype: Dtype -- the result's type
  > gpu.random(5, {seed = 1, min = 1, max = 6})    --> i64[5] {6, 6, 4, 1, 4}

gpu.seed(seed: integer)
  Restarts the streams that `gpu.random` draws when it is given no seed.
  > gpu.seed(7)
  > first = gpu.random(1)[1]
  > gpu.seed(7)
  > gpu.random(1)[1] == first    --> true

gpu.frombytes(bytes: string, dtype: Dtype) -> Array
  An array from a string of packed little-endian values.
  > gpu.frombytes("\1\0\0\1", "u16")    --> u16[2] {1, 256}
]=]}
