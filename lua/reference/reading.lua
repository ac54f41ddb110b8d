return {title = "Reading and converting", page = "arrays.md", entries = [=[
elements
  `x[i]` reads an element and `x[i] = v` writes one, counting from 1. Outside `1..#x`, reading gives nil and writing is
  an error. `ipairs(x)` walks the elements, and `tostring(x)` shows both ends, in rows if `x` has a shape.
  > x = gpu.array {3, 1, 4}
  > x[2] = 9
  > x             --> i64[3] {3, 9, 4}
  > #x, x[3]      --> 3, 4
  > x[4]          --> nil

x.kind -> "number"|"text"|"date"
  What the elements are: `"number"` (masks too), `"text"` or `"date"`.
  > gpu.array {"Oslo"}.kind    --> text

x.dtype -> Dtype
  The type of the elements: one of `bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64`. That of text is `i32`, and
  that of dates is `i64`, or `f64` if they may have fractions of a second or gaps.
  > gpu.array {1.5}.dtype    --> f64

x.device -> string
  The name of the device that the array lives on.
  > gpu.array {1}.device == gpu.device()    --> true

x:totable() -> any[]
  The elements as a Lua list.
  > table.concat(gpu.array {3, 1, 4}:totable(), "-")    --> 3-1-4

x:tobytes() -> string
  The elements as a string of packed little-endian values.
  > gpu.array({72, 105}, "u8"):tobytes()    --> Hi

x:equals(y: List) -> boolean
  Whether the lengths, the shapes if both have one, and all elements are equal. NaN equals nothing. `x == y` only tells
  if they are one object.
  > gpu.array {3, 1, 4}:equals {3, 1, 4}    --> true

x:allclose(y: Operand, options?) -> boolean
  Whether each element is within `atol + rtol * abs(y[i])` of `y[i]`. One number serves for all, and shapes
  [broadcast](arrays.md#broadcasting).
  * rtol: number -- the relative tolerance; by default 1e-5
  * atol: number -- the absolute tolerance; by default 1e-8
  > x = gpu.array {1.0, 2.0}
  > x:allclose {1.0, 2.001}                     --> false
  > x:allclose({1.0, 2.001}, {atol = 0.01})     --> true

x:cast(dtype: Dtype|"date", options?) -> Array
  The values in another type. Integers wrap. A float is truncated and saturates, and NaN gives 0. `"bool"` is true where
  not zero. `"date"` makes dates of seconds or of text, and any other cast of dates gives seconds.
  * zone: string -- the [time zone](dates.md#time-zones) of text that becomes dates; by default UTC
  > gpu.array {-1.9, 1e9}:cast "i8"         --> i8[2] {-1, 127}
  > gpu.array {"31.12.2021"}:cast "date"    --> i64[1] {2021-12-31}

x:bitcast(dtype: Dtype) -> Array
  The same bits, as a type of the same size.
  > gpu.array({-1}, "i8"):bitcast "u8"    --> u8[1] {255}

x:copy() -> Array
  A separate array with the same values.
  > x = gpu.array {3, 1, 4}
  > y = x:copy()
  > y[1] = 0
  > x    --> i64[3] {3, 1, 4}

x:to(device: string) -> Array
  A separate array with the same values, on that device.
  > gpu.array {3, 1, 4}:to "cpu".device    --> cpu
]=]}
