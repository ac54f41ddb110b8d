# Seeded calls along an axis, with what NumPy makes of them, printed as Lua. Elements are small whole numbers, so sums
# are exact in any order.
import math
import random
import warnings
from fractions import Fraction

import numpy as np

warnings.simplefilter("ignore")
NAMES = {"float32": "f32", "float64": "f64", "int64": "i64", "int32": "i32", "int16": "i16", "uint8": "u8",
         "bool": "bool"}
OPERATORS = {"add": np.add, "min": np.minimum, "max": np.maximum, "xor": np.bitwise_xor, "mul": np.multiply,
             "first": lambda a, b: a, "last": lambda a, b: b, "function": lambda a, b: a + b + 1}
FUNCTION = "function(a, b) return a + b + 1 end"
R = random.Random()


class Code(str):
    pass


def lua(v):
    if isinstance(v, np.ndarray):
        return "A(%r, %s, %s)" % (NAMES[v.dtype.name], lua(v.shape), lua(v.ravel().tolist()))
    if isinstance(v, dict):
        return "{%s}" % ", ".join("%s = %s" % (k, lua(w)) for k, w in v.items() if w is not None)
    if isinstance(v, (list, tuple)):
        return "{%s}" % ", ".join(map(lua, v))
    if isinstance(v, bool):
        return str(v).lower()
    if isinstance(v, float) and not math.isfinite(v):
        return "0/0" if v != v else "1/0" if v > 0 else "-1/0"
    return v if isinstance(v, Code) else repr(v)


def maybe(value, odds=3):
    return value if R.randrange(odds) == 0 else None


def numbers(shape, dtype, low=0, high=9):
    return np.array([R.randint(low, high) for _ in range(math.prod(shape))]).reshape(shape).astype(dtype)


def mask(shape):
    return numbers(shape, "bool", 0, 2)


def thinner(shape):
    return tuple(1 if R.randrange(3) == 0 else n for n in shape)


# An array, an axis from 0, and that axis as a script gives it.
def subject(longest, dtypes=("f4", "f8", "i8", "i4", "i2", "u1")):
    shape = [R.choice([1, 2, 2, 3, 3, 4, 5, 7, 0 if maybe(True) else 6])
             for _ in range(R.choice([1, 2, 2, 2, 3, 3, 4]))]
    if len(shape) < 4 and maybe(True):
        shape[R.randrange(len(shape))] = R.choice([31, 32, 33, 128, R.randint(8, longest)])
    axis = R.randrange(len(shape))
    return numbers(shape, R.choice(dtypes)), axis, maybe(axis - len(shape), 5) or axis + 1


def with_gaps(x):
    return np.where(mask(x.shape), x, np.nan).astype(x.dtype) if x.dtype.kind == "f" and maybe(True) else x


def widened(x, op):
    return x.astype("i8") if op in ("add", "mul") and x.dtype.kind != "f" else x


def float_type(x):
    return x.dtype if x.dtype.kind == "f" else np.dtype("f8")


def operator(op):
    return Code(FUNCTION) if op == "function" else op


# What `work` gives for each line of the arrays: `width` values, or for None a single one.
def each_line(work, axis, arrays, dtype, width):
    arrays = [np.moveaxis(np.broadcast_to(a, arrays[0].shape), axis, -1) for a in arrays]
    result = np.zeros(arrays[0].shape[:-1] + (() if width is None else (width,)), dtype)
    for at in np.ndindex(arrays[0].shape[:-1]):
        result[at] = work(*(a[at] for a in arrays))
    return result if width is None else np.moveaxis(result, -1, axis)


def statistic(name, v):
    v = v.astype("f8")
    return getattr(np, name)(v, **({"ddof": 1} if name in ("var", "std") else {})) if len(v) else np.nan


def fold(op, v):
    return OPERATORS[op].reduce(v) if op in ("add", "min", "max", "xor") else \
        v[0] if op == "first" else v[-1] if op == "last" else v.sum() + len(v) - 1


def scan(longest):
    x, axis, given = subject(longest)
    op = R.choice(["add", "add", "min", "max", "first", "function", "mean", "var"])
    is_statistic = op in ("mean", "var")
    x = x.astype("i8") if op == "function" else with_gaps(x) if op == "add" or is_statistic else x
    o = dict(axis=given, reverse=maybe(True), exclusive=maybe(True), window=maybe(R.choice([1, 2, 3, 40])),
             skipnan=maybe(True))
    o["serial"] = None if o["window"] else maybe(True, 6)
    if not is_statistic and (maybe(True) or o["exclusive"]):
        o["init"] = R.choice([4, numbers(x.shape, x.dtype), numbers(thinner(x.shape), x.dtype)])

    def work(v, init):
        step, results = -1 if o["reverse"] else 1, []
        v, init = widened(v[::step], op), init[::step]
        for i in range(len(v)):
            end = i if o["exclusive"] else i + 1
            seen = v[max(0, end - (o["window"] or end)):end]
            seen = seen[seen == seen] if o["skipnan"] else seen
            results.append(statistic(op, seen) if is_statistic else
                           fold(op, np.concatenate([init[:1], seen]) if "init" in o else seen))
        return results[::step]

    dtype = "f8" if is_statistic else widened(x, op).dtype
    return "scan", [x, operator(op), o], each_line(work, axis, [x, o.get("init", 0)], dtype, x.shape[axis])


def zipped(longest):
    x, axis, given = subject(longest, ["i8"])
    y = numbers(x.shape, "f4")
    both = Code("gpu.zip(%s, %s)" % (lua(x), lua(y)))
    op = R.choice(["add", Code("function(a, b, c, d) return a + c, b + d end")])
    if maybe(True, 2):
        return "scan", [both, op, dict(axis=given)], [x.cumsum(axis), y.cumsum(axis)]
    return "reduce", [both, op, dict(axis=given, empty=[0, 0])], [np.array(x.sum(axis)), np.array(y.sum(axis))]


def recurrence(longest):
    b, axis, given = subject(longest, ["f4", "f8", "i8"])
    a = R.choice([-1, numbers(b.ndim > 1 and maybe(thinner(b.shape)) or b.shape, b.dtype, -1, 1)])
    o = dict(axis=given, reverse=maybe(True), init=maybe(3), serial=maybe(True, 6))

    def work(terms, factors):
        y, results = o["init"] or 0, np.zeros(len(terms))
        for i in range(len(terms))[::-1 if o["reverse"] else 1]:
            y = results[i] = factors[i] * y + terms[i]
        return results

    return "recurrence", [a, b, o], each_line(work, axis, [b, a], b.dtype, b.shape[axis])


def neighbours(x, axis, lag, fill):
    place = np.indices(x.shape)[axis]
    return np.where((place >= lag) & (place - lag < x.shape[axis]), np.roll(x, lag, axis), fill).astype(x.dtype)


def shift(longest):
    x, axis, given = subject(longest)
    by, fill = R.choice([0, 1, -1, 2, -3, 40]), maybe(7)
    return "shift", [x, by, dict(axis=given, fill=fill)], neighbours(x, axis, by, fill or 0)


def diff(longest):
    x, axis, given = subject(longest, ["f4", "f8", "i8", "i2"])
    op, width = R.choice(["sub", "sub", "div", "max"]), x.shape[axis]
    o = dict(axis=given, lag=maybe(R.choice([2, 3, 40])), side=maybe("right"), edge=maybe(-7), outside=maybe(2),
             valid=maybe(R.randint(0, width), 4))
    v = x.astype(float_type(x)) if op == "div" else x
    lag, valid = (o["lag"] or 1) * (-1 if o["side"] else 1), width if o["valid"] is None else o["valid"]
    place = np.indices(x.shape)[axis]
    present = (place >= lag) & (place - lag < valid)
    result = {"sub": np.subtract, "div": np.divide, "max": np.maximum}[op](
        v, np.where(present, np.roll(v, lag, axis), o["outside"] or 1).astype(v.dtype))
    result = result if o["outside"] else np.where(present, result, o["edge"] or v)
    return "diff", [x, op, o], np.where(place < valid, result, v).astype(v.dtype)


def reduction(longest):
    x, axis, given = subject(longest)
    name = R.choice(["sum", "sum", "min", "max", "argmin", "argmax", "mean", "var", "count", "distinct", "median",
                     "any", "all", "last", "function", "cov"])
    x = x > 2 if name in ("any", "all") else x.astype("i8") if name == "function" else with_gaps(x)
    y = numbers(x.shape, x.dtype)
    o = dict(axis=given, spread=maybe(True), skipnan=maybe(True), where=maybe(mask(maybe(thinner(x.shape)) or x.shape)),
             empty=None if name in ("any", "all") else maybe(77, 2),
             init=maybe(5, 4) if name in ("sum", "min", "max", "function") else None)

    def work(v, other, where):
        at = np.flatnonzero(where & (v == v) if o["skipnan"] else where)
        v = v[at]
        if len(v) == 0 and o["empty"]:
            return o["empty"]
        if o["init"]:
            v = np.concatenate([[o["init"]], v])
        if name in ("mean", "var", "median"):
            return statistic(name, v)
        if name == "cov":
            return np.cov(v, other[at])[0, 1] if len(v) > 1 else np.nan
        if name in ("count", "distinct"):
            return len(v if name == "count" else np.unique(v))
        if len(v) == 0 and name not in ("sum", "any", "all"):
            raise LookupError
        return fold(name, v) if name in ("last", "function") else \
            at[getattr(np, name)(v)] + 1 if name.startswith("arg") else getattr(np, name)(v)

    dtype = "f8" if name in ("mean", "var", "median", "cov") else \
        "i8" if name in ("argmin", "argmax", "count", "distinct") else widened(x, name == "sum" and "add").dtype
    call = ("reduce", [x, operator(name), o]) if name in ("last", "function") else \
        (name, [x, y, o] if name == "cov" else [x, o])
    if o["spread"] and x.size == 0:
        return *call, x.astype(dtype)
    try:
        result = each_line(work, axis, [x, y, True if o["where"] is None else o["where"]], dtype, None)
    except LookupError:
        return *call, "there is nothing to reduce"
    return *call, np.broadcast_to(np.expand_dims(result, axis), x.shape) if o["spread"] else result


# A map along the axis and its options; then with the array's axes, its places from 0 and which are used, or an error.
def indexing(x, axis, given, longest):
    shape, width = list(R.choice([x.shape, thinner(x.shape)])), x.shape[axis]
    shape[axis] = R.choice([0, 1, 2, 3, 5, 9, width, R.randint(1, min(longest, 70))])
    is_plain = maybe(True, 2)
    if is_plain:
        shape = [n if k == axis else 1 for k, n in enumerate(shape)]
    o = dict(axis=given, base=maybe(0), bounds=R.choice([None, None, None, "skip", "clamp", "wrap"]))
    base, is_wild = 1 if o["base"] is None else 0, o["bounds"] or maybe(True, 8)
    places = numbers(shape, "i8", -2, width + 1) if is_wild else numbers(shape, "i8", 0, max(width - 1, 0))
    if is_plain and not is_wild and shape[axis] <= width and maybe(True, 2):
        places = np.array(R.sample(range(width), shape[axis]), "i8").reshape(shape)
    if maybe(True, 4):
        places = np.sort(places, axis)
    where = maybe(mask(shape), 4)
    given_map = (places + base).astype(R.choice(["i8", "i4"]))
    o["where"] = where.ravel() if is_plain and where is not None else where
    if width and o["bounds"] in ("clamp", "wrap"):
        places = places.clip(0, width - 1) if o["bounds"] == "clamp" else places % width
    good = (places >= 0) & (places < width)
    bad = np.flatnonzero(~good if where is None else ~good & where)
    error = len(bad) and o["bounds"] != "skip" and "index %d at position %d " % (given_map.flat[bad[0]], bad[0] + 1)
    return given_map.ravel() if is_plain else given_map, o, places, good if where is None else good & where, error


def gather(longest):
    x, axis, given = subject(longest)
    given_map, o, places, used, error = indexing(x, axis, given, longest)
    o["fill"] = maybe(7)
    padded = np.insert(x, x.shape[axis], o["fill"] or 0, axis)
    return "gather", [x, given_map, o], error or np.take_along_axis(padded, np.where(used, places, x.shape[axis]), axis)


def scatter(longest):
    target, axis, given = subject(longest)
    op = R.choice(["last", "last", "first", "add", "add", "add", "max", "function", "mul"])
    target = target.astype("i8") if op == "function" else widened(target, op)
    given_map, o, places, used, error = indexing(target, axis, given, longest)
    shape = tuple(places.shape[k] if k == axis else n for k, n in enumerate(target.shape))
    is_new, is_exact_sum = maybe(True), op == "add" and target.dtype.kind == "f"
    values = numbers(shape if is_new else maybe(thinner(shape), 4) or shape, target.dtype, 1, 9)
    if op == "mul":
        values = (values % 2 * 2 - 1).astype(target.dtype)
    if is_exact_sum:
        values *= (2.0 ** (30 * numbers(values.shape, "i8", 0, 2)) * (numbers(values.shape, "i8", 0, 1) * 2 - 1))
    o.update(op=operator(op), fill=maybe(3, 2) if is_new else None)
    if not is_new and maybe(True, 6):
        values = 1
    slots = {}
    for at in np.ndindex(shape):
        if np.broadcast_to(used, shape)[at] and not error:
            slot = at[:axis] + (np.broadcast_to(places, shape)[at],) + at[axis + 1:]
            slots.setdefault(slot, []).append(np.broadcast_to(values, shape)[at])
    least = -np.inf if target.dtype.kind == "f" else np.iinfo(target.dtype).min
    result = np.full_like(target, o["fill"] or {"max": least, "mul": 1}.get(op, 0)) if is_new else target.copy()
    for slot, v in slots.items():
        v = np.array(([] if is_new and not o["fill"] else [result[slot]]) + v)
        result[slot] = float(sum(Fraction(float(w)) for w in v)) if is_exact_sum else \
            v.prod() if op == "mul" else fold(op, v)
    return "scatter", [values, given_map, target.shape[axis] if is_new else target, o], error or result


def select(longest):
    x, axis, given = subject(longest)
    keep = mask(x.shape[axis:axis + 1])
    return "select", [x, keep, dict(axis=given)], np.compress(keep, x, axis)


def print_cases(make, count, longest):
    for seed in range(count):
        R.seed(seed)
        name, arguments, expected = make(longest)
        print("return %r, %s, %s" % (name, lua(arguments), lua([expected] if isinstance(expected, np.ndarray) else expected)))
