-- The inputs, each a function of a position (from 0) and the length. They use only operators, so the position may be
-- a Lua integer or a whole i64 array. peers/formulas.cuh mirrors them, and so no data has to cross between the sides.

---@alias bench.Position any an integer, or an i64 array
---@alias bench.Formula fun(i: bench.Position, n?: integer, count?: integer): bench.Position

---@param i bench.Position
---@return bench.Position # from 0 to 2^32 - 1
local function hash32(i)
  local h = (i + 1) * 0x9e3779b97f4a7c15
  return (h ~ h >> 30) * 0xbf58476d1ce4e5b9 >> 32
end

---@type table<string, bench.Formula>
local formulas = {}

-- Not an input: what each element is multiplied by in a checksum. It is odd, so no wrong element goes unseen.
function formulas.checksum_weight(i) return hash32(i) | 1 end

-- The whole range of i32. Its partial sums are exact in f64.
function formulas.noise(i) return hash32(i) - 0x80000000 end

-- Its partial sums are exact in f32, so the order of adding does not matter.
function formulas.small(i) return hash32(i) % 15 - 7 end

-- As the factor of a recurrence it keeps every state exact, and lets no prefix fade away.
function formulas.sign(i) return (hash32(i) >> 31) * 2 - 1 end

function formulas.coin(i) return hash32(i) >> 16 & 1 end

function formulas.keys(i) return i // 1000 end

-- Three long falls, so that the largest drop from a peak spans many tiles.
function formulas.teeth(i, n) return hash32(i) % 1000 + i // 2 - i % (n // 3) end

-- A permutation of 1 .. n for any n, as each step is one: a multiplication by a prime above n, a different shuffle
-- inside each full block of 1,024, and another such multiplication.
function formulas.permutation(i, n)
  local at = i * 2654435761 % n
  local in_full_block = (at | 1023) - n >> 63
  return (at ~ (hash32(at >> 10) & 1023) * in_full_block) * 2246822519 % n + 1
end

-- Random within each 2^20 positions.
function formulas.nearby(i, n) return (i ~ hash32(i) >> 12) % n + 1 end

function formulas.identity(i) return i + 1 end

-- Never falls, and has duplicates and gaps.
function formulas.sorted(i, n) return (i + formulas.coin(i)) * (n - 1) // n + 1 end

-- Random among 1,000 slots.
function formulas.hot(i, n) return hash32(hash32(i) % 1000) % n + 1 end

function formulas.equal(i, n) return i * 0 + n // 2 end

-- From 1 to 256.
function formulas.byte(i) return (hash32(i) >> 24) + 1 end

-- A million of them rise, and are exact in f32.
function formulas.steps(i) return 16 * i + hash32(i) % 16 end

function formulas.among_steps(i) return hash32(~i) * 16000000 >> 32 end

-- ---- No peer in C++ mirrors the rest. Keys do not follow the values, since they hash other numbers. ----

-- From 0 to 1, with all the bits of an f64.
function formulas.fraction(i) return (hash32(i) << 21 | hash32(i + (1 << 40)) >> 11) / 2 ^ 53 end

-- A quarter are NaN, but not the first.
function formulas.gappy(i)
  local present = hash32(~i) % 4 | i - 1 >> 63
  return formulas.fraction(i) * (present / present)
end

function formulas.angle(i) return 20 * formulas.fraction(i) - 10 end

function formulas.even(i, _, count) return (hash32(~i) * count >> 32) + 1 end

-- Key k has a share of about 1 / k.
function formulas.skewed(i, _, count) return (count + 1) ^ (hash32(~i) / 2 ^ 32) // 1 end

-- All over the range of i64.
function formulas.sparse(i, n, count) return formulas.even(i, n, count) * 0x9e3779b97f4a7c15 end

-- All differ, and lie all over the positive i32.
function formulas.names(i) return i * 2654435761 & 0x7fffffff end

function formulas.among_names(i, n, count) return formulas.names(formulas.even(i, n, count) - 1) end

return formulas
