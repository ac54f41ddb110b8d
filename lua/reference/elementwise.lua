return {title = "Element-wise operations", page = "arrays.md", entries = [=[
operators
  `+ - * / // % ^ & | ~ << >>` and unary `-` and `~` work on scalars, arrays of one length, and shapes that
  [broadcast](arrays.md#broadcasting). They mean what they mean in Lua. On masks, `& | ~` are logical. A date plus or
  minus seconds is a date.
  > x = gpu.array {-7, 0, 7}
  > x * 2 + 1             --> i64[3] {-13, 1, 15}
  > x:gt(-1) & x:lt(1)    --> bool[3] {false, true, false}

x:lt(y: Operand) -> Array
  Where `x[i] < y[i]`, as a mask. Integers compare exactly, and text by its bytes.
  > gpu.array {1, 2, 3}:lt(2)    --> bool[3] {true, false, false}

x:le(y: Operand) -> Array
  Where `x[i] <= y[i]`, as a mask. Integers compare exactly, and text by its bytes.
  > gpu.array {1, 2, 3}:le(2)    --> bool[3] {true, true, false}

x:gt(y: Operand) -> Array
  Where `x[i] > y[i]`, as a mask. Integers compare exactly, and text by its bytes.
  > gpu.array {1, 2, 3}:gt(2)    --> bool[3] {false, false, true}

x:ge(y: Operand) -> Array
  Where `x[i] >= y[i]`, as a mask. Integers compare exactly, and text by its bytes.
  > gpu.array {1, 2, 3}:ge(2)    --> bool[3] {false, true, true}

x:eq(y: Operand) -> Array
  Where `x[i] == y[i]`, as a mask. Integers compare exactly, and text by its bytes.
  > gpu.array {1, 2, 3}:eq(2)    --> bool[3] {false, true, false}

x:ne(y: Operand) -> Array
  Where `x[i] ~= y[i]`, as a mask. Integers compare exactly, and text by its bytes.
  > gpu.array {1, 2, 3}:ne(2)    --> bool[3] {true, false, true}

x:isnan() -> Array
  Where the element is NaN, or a gap among dates, as a mask.
  > gpu.array {1, 0 / 0}:isnan()    --> bool[2] {false, true}

x:isinf() -> Array
  Where the element is infinite, as a mask.
  > gpu.array {1, -1 / 0}:isinf()    --> bool[2] {false, true}

x:popcount() -> Array
  How many bits of each integer are set, in the type of `x`.
  > gpu.array({7, -1}, "i8"):popcount()    --> i8[2] {3, 8}

x:abs() -> Array
  The absolute values.
  > gpu.array {-3, 4}:abs()    --> i64[2] {3, 4}

x:sign() -> Array
  -1, 0 or 1, in the type of `x`. The sign of NaN is NaN.
  > gpu.array {-3, 0, 4}:sign()    --> i64[3] {-1, 0, 1}

x:floor() -> Array
  Rounds down, and keeps the type.
  > gpu.array {-1.5, 2.5}:floor()    --> f64[2] {-2.0, 2.0}

x:ceil() -> Array
  Rounds up, and keeps the type.
  > gpu.array {-1.5, 2.5}:ceil()    --> f64[2] {-1.0, 3.0}

x:round(digits?: integer) -> Array
  Rounds to the nearest, ties to even, and keeps the type. `digits` are decimal places; -2 rounds to hundreds.
  > gpu.array {1.5, 2.5}:round()       --> f64[2] {2.0, 2.0}
  > gpu.array {math.pi}:round(2)       --> f64[1] {3.14}
  > gpu.array {149, 250}:round(-2)     --> i64[2] {100, 200}

x:sqrt() -> Array
  The square roots. Integers give `f64`.
  > gpu.array {4, 9}:sqrt()    --> f64[2] {2.0, 3.0}

x:exp() -> Array
  e to the power of each element. Integers give `f64`.
  > gpu.array {0, 2}:exp()    --> f64[2] {1.0, 7.3890560989307}

x:log() -> Array
  The natural logarithms. Integers give `f64`.
  > gpu.array {1, 0}:log()    --> f64[2] {0.0, -inf}

x:log2() -> Array
  The logarithms to base 2. Integers give `f64`.
  > gpu.array {1, 8}:log2()    --> f64[2] {0.0, 3.0}

x:expm1() -> Array
  `x:exp() - 1`, which keeps its digits near 0. Integers give `f64`.
  > gpu.array {0, 1e-20}:expm1()    --> f64[2] {0.0, 1e-20}

x:log1p() -> Array
  `(x + 1):log()`, which keeps its digits near 0. Integers give `f64`.
  > gpu.array {0, 1e-20}:log1p()    --> f64[2] {0.0, 1e-20}

x:sin() -> Array
  The sines of angles in radians. Integers give `f64`.
  > gpu.array {0, math.pi / 2}:sin()    --> f64[2] {0.0, 1.0}

x:cos() -> Array
  The cosines of angles in radians. Integers give `f64`.
  > gpu.array {0, math.pi}:cos()    --> f64[2] {1.0, -1.0}

x:tan() -> Array
  The tangents of angles in radians. Integers give `f64`.
  > gpu.array {0, math.pi / 4}:tan()    --> f64[2] {0.0, 1.0}

x:asin() -> Array
  The arcsines, in radians. Integers give `f64`.
  > gpu.array {0, 1}:asin()    --> f64[2] {0.0, 1.5707963267949}

x:acos() -> Array
  The arccosines, in radians. Integers give `f64`.
  > gpu.array {0, 1}:acos()    --> f64[2] {1.5707963267949, 0.0}

x:atan() -> Array
  The arctangents, in radians. Integers give `f64`.
  > gpu.array {0, 1}:atan()    --> f64[2] {0.0, 0.78539816339745}

x:tanh() -> Array
  The hyperbolic tangents. Integers give `f64`.
  > gpu.array {0, 100}:tanh()    --> f64[2] {0.0, 1.0}

x:erf() -> Array
  The error function. Integers give `f64`.
  > gpu.array {0, -100}:erf()    --> f64[2] {0.0, -1.0}

gpu.minimum(a: Operand, b: Operand) -> Array
  The smaller of the two at each position. It is NaN if either is.
  > gpu.minimum({3, 1, 4}, 2)    --> i64[3] {2, 1, 2}

gpu.maximum(a: Operand, b: Operand) -> Array
  The greater of the two at each position. It is NaN if either is.
  > gpu.maximum({3, 1, 4}, 2)    --> i64[3] {3, 2, 4}

x:clamp(low: Operand, high: Operand) -> Array
  Each element, limited to those bounds.
  > gpu.array {3, 1, 4}:clamp(2, 3)    --> i64[3] {3, 2, 3}

gpu.where(mask: List, a: Operand, b: Operand) -> Array
  `a` where the mask is true, else `b`. Both may be computed, so it does not guard against a fault.
  > x = gpu.array {-7, 0, 7}
  > gpu.where(x:lt(0), 0, x)    --> i64[3] {0, 0, 7}
]=]}
