"""Rows for float sums by slot, and the sums as the manual defines them, in Python's exact integers."""
import math
from fractions import Fraction

import numpy as np

LEAST = -1074  # all floats are multiples of 2 ** LEAST


def nearest(exact, dtype):
    info = np.finfo(dtype)
    unit = 1 << max(abs(exact).bit_length() - 1, info.minexp - LEAST) - info.nmant
    rounded = round(Fraction(exact, unit)) * unit
    if abs(rounded).bit_length() + LEAST > info.maxexp:
        return math.inf if exact > 0 else -math.inf
    return rounded / (1 << -LEAST)


def total(values, dtype):
    specials = [v for v in values if not math.isfinite(v)]
    if specials:
        return math.nan if math.isnan(sum(specials)) else specials[0]
    if not any(values):
        return sum(values, -0.0)
    shift = max(math.frexp(max(map(abs, values)))[1] - 1 - 95 - LEAST, 0)
    exact = [(n << -LEAST) // d for n, d in map(float.as_integer_ratio, values)]
    cut = [n >> shift << shift if n > 0 else -(-n >> shift << shift) for n in exact]
    result = nearest(sum(cut), dtype)
    if cut == exact and dtype == np.float64 and max(map(abs, values)) < 1e300:
        assert result == math.fsum(values)
    return result


def totals(values, slots, start, dtype):
    groups = {}
    for slot, value in zip(slots.tolist(), values.tolist()):
        groups.setdefault(slot, []).append(value)
    results = np.zeros(start, dtype) if isinstance(start, int) else start.copy()
    for slot, group in groups.items():
        results[slot] = total(group if isinstance(start, int) else group + [float(start[slot])], dtype)
    return results


def make_slots(random, kind, n, extent):
    if kind == "distinct":
        return np.arange(n)
    slots = random.integers(0, extent, n)
    if kind == "hot":
        slots[random.random(n) < 0.8] = extent // 3
    if kind == "sparse":
        slots = slots[random.integers(0, n // 4, n)]
    return np.sort(slots) if kind == "sorted" else slots


def make_values(random, kind, slots, dtype):
    n, info = len(slots), np.finfo(dtype)
    signs = random.choice([-1.0, 1.0], n)
    prices = random.integers(-5 * 10**7, 10**8, n) * 1e-6
    specials = random.choice([math.nan, math.inf, -math.inf, -0.0], n)
    if kind in ("powers", "cancelled"):
        prices = prices**5
    if kind == "cancelled":
        own = np.flatnonzero(slots == slots[0])
        prices[own] = 2.0**-70 * random.random(len(own))
        prices[own[:2]] = [4096, -4096]
    if kind == "outlier":
        prices[2] = 1e37
    if kind == "speck":
        prices[2] = float(info.smallest_subnormal)
    if kind == "rare":
        prices[[2, 4, 8]] = [math.nan, -math.inf, -0.0]
    if kind == "gappy":
        prices = np.where(slots % 3 == 0, -0.0, np.where(slots % 7 == 0, specials, prices))
    if kind != "wild":
        return prices.astype(dtype)
    half = 2.0 ** -(info.nmant + 1)
    kinds = [
        prices * 2.0 ** (slots * 37 % (info.maxexp - 8 - info.minexp) + info.minexp),
        np.ldexp(signs * (1 + random.random(n)), random.integers(-110, 10, n)),
        np.where(random.random(n) < 0.5, signs * 2.0**60, prices),
        signs * random.integers(0, 2**info.nmant, n) * float(info.smallest_subnormal),
        signs * float(info.max) * random.choice([1, 0.5, half / 2], n),
        random.choice([1.0, half, half * (1 + 2.0**-45), 2.0**-95, -(2.0**-95), 2.0**-96], n),
        np.where(random.random(n) < 0.1, specials, prices),
        np.where(random.random(n) < 0.1, math.inf, prices),
        random.choice([-0.0, -0.0, -0.0, 0.0, 1.0, -1.0], n),
        np.full(n, -0.0),
    ]
    return np.choose(slots % len(kinds), kinds).astype(dtype)


def save_case(seed, with_sums, map_kind, n, extent, value_kind, dtype):
    """Writes the rows, an order to shuffle them by, a target, and the sums without and with it."""
    random, dtype = np.random.default_rng(seed), np.dtype("float" + dtype[1:])
    slots = make_slots(random, map_kind, n, extent)
    values = make_values(random, value_kind, slots, dtype)
    old = make_values(random, "wild" if value_kind == "wild" else "prices", np.arange(extent), dtype)
    arrays = dict(map=(slots + 1).astype(np.int32), values=values, order=random.permutation(n) + 1, old=old)
    if with_sums:
        arrays.update(fresh=totals(values, slots, extent, dtype), added=totals(values, slots, old, dtype))
    for name, array in arrays.items():
        np.save(f"{seed}-{name}.npy", array)
