"""A host in Python that takes pyarrow's batches through scripts and back: record_batches.py LIBGPULUA DEVICE.

The exit status is 77 if pyarrow is missing.
"""
import ctypes as C
import math
import random
import struct
import sys

TOP, SKIPPED = -1, 77
try:
    import pyarrow as pa
except ImportError as error:
    print(error)
    sys.exit(SKIPPED)

lua = C.CDLL("liblua5.4.so.0", C.RTLD_GLOBAL)
gpulua = C.CDLL(sys.argv[1])
lua.luaL_newstate.restype = C.c_void_p
lua.lua_tolstring.restype = gpulua.gpulua_error_message.restype = C.c_char_p
state = C.c_void_p(lua.luaL_newstate())
lua.luaL_openlibs(state)
random.seed(1)


def check(status):
    if status:
        raise ValueError(gpulua.gpulua_error_message().decode())


def run(script):
    if lua.luaL_loadstring(state, script.encode()) or lua.lua_pcallk(state, 0, 1, 0, None, None):
        raise RuntimeError(lua.lua_tolstring(state, TOP, None).decode())


def structs():
    """Room for an ArrowSchema and an ArrowDeviceArray."""
    return (C.c_int64 * 9)(), (C.c_int64 * 16)()


def take(batch, device_form=False):
    """Makes it the global t."""
    schema, array = structs()
    (batch._export_to_c_device if device_form else batch._export_to_c)(C.addressof(array), C.addressof(schema))
    try:
        check((gpulua.gpulua_from_arrow_device if device_form else gpulua.gpulua_from_arrow)(state, schema, array))
    except ValueError:
        pa.Array._import_from_c(C.addressof(array), C.addressof(schema))  # fails unless both are still ours
        raise
    pa.DataType._import_from_c(C.addressof(schema))
    lua.lua_setglobal(state, b"t")


def give(script):
    run(script)
    schema, array = structs()
    check(gpulua.gpulua_to_arrow(state, TOP, schema, array))
    lua.lua_settop(state, 0)
    batch = pa.RecordBatch._import_from_c(C.addressof(array), C.addressof(schema))
    batch.validate(full=True)
    return batch


def back():
    """The table t, after a stay on the device, where it also goes through the device form both ways."""
    run("local u = gpu.table {} for _, name in ipairs(t) do u[name] = t[name]:to(gpu.device()) end return u")
    schema, array = structs()
    check(gpulua.gpulua_to_arrow_device(state, TOP, schema, array))
    check(gpulua.gpulua_from_arrow_device(state, schema, array))
    pa.DataType._import_from_c(C.addressof(schema))
    lua.lua_setglobal(state, b"t")
    return give("return t")


def refused(action, *fragments):
    try:
        action()
    except ValueError as error:
        assert all(fragment in str(error) for fragment in fragments), error
    else:
        raise AssertionError(fragments)


def plain(column):
    """Its values, with dates as ticks and NaN as something that equals itself."""
    if pa.types.is_temporal(column.type):
        column = column.view(pa.int32() if column.type == pa.date32() else pa.int64())
    return ["NaN" if isinstance(value, float) and math.isnan(value) else value for value in column.to_pylist()]


def expect(column):
    """The type and the values that it should come back with."""
    kind, values = column.type, plain(column)
    text = pa.dictionary(pa.int32(), pa.string())
    if kind == pa.date32():
        return pa.timestamp("s", "UTC"), [value and value * 86400 for value in values]
    if pa.types.is_temporal(kind):
        return pa.timestamp(getattr(kind, "unit", "ms"), "UTC"), values
    if kind == pa.bool_():
        return (text, [{True: "true", False: "false", None: ""}[v] for v in values]) if None in values else (kind, values)
    if kind == pa.null() or pa.types.is_integer(kind) or pa.types.is_floating(kind):
        widens = kind == pa.null() or (None in values and pa.types.is_integer(kind))
        return pa.float64() if widens else kind, ["NaN" if value is None else value for value in values]
    return text, [value or "" for value in values]


def every_type(length, nulls):
    def draw(make):
        return [None if random.random() < nulls else make() for _ in range(length)]

    def between(low, high):
        return draw(lambda: random.randint(low, high))

    words = ["", "a", "twelve bytes", "thirteen byte", "zero\0byte", "Zürich, 東京 and a good deal more"]
    columns = {"null": pa.nulls(length), "bool": pa.array(draw(lambda: random.random() < 0.5), pa.bool_())}
    for bits in 8, 16, 32, 64:
        top = 2 ** min(bits, 53 if nulls else 64)
        columns[f"int{bits}"] = pa.array(between(-top // 2, top // 2 - 1), f"int{bits}")
        columns[f"uint{bits}"] = pa.array(between(0, top - 1), f"uint{bits}")
    columns["half"] = pa.array(between(0, 0x7BFF), pa.uint16()).view(pa.float16())
    for kind in pa.float32(), pa.float64():
        columns[str(kind)] = pa.array(draw(random.random), kind)
    for kind, index in (pa.string(), pa.int8()), (pa.large_string(), pa.uint64()), (pa.string_view(), pa.int32()):
        columns[str(kind)] = pa.array(draw(lambda: random.choice(words)), kind)
        labels = pa.array(["skipped", None, "a"] + words, kind).slice(1)
        columns[f"dictionary of {kind}"] = pa.DictionaryArray.from_arrays(pa.array(between(0, 7), index), labels)
    for unit, zone in ("s", None), ("ms", "UTC"), ("us", "Asia/Tokyo"), ("ns", None):
        columns[unit] = pa.array(between(-(2**62), 2**62), pa.timestamp(unit, zone))
    columns["date32"] = pa.array(between(-(2**31), 2**31 - 1), pa.date32())
    columns["date64"] = pa.array(draw(lambda: random.randint(-9999, 9999) * 86400000), pa.date64())
    return pa.record_batch(columns)


def exchange(batch, names, columns, device_form=False):
    take(batch, device_form)
    result = back()
    assert result.schema.names == names
    for name, column in zip(names, columns):
        assert (result[name].type, plain(result[name])) == expect(column), (name, result[name], column)


def one(column):
    return pa.record_batch({"first": pa.array(range(len(column)), pa.int64()), "odd": column})


check(gpulua.gpulua_open(state, None))
lua.lua_setglobal(state, b"gpu")
run(f"gpu.device '{sys.argv[2]}'")
held = pa.total_allocated_bytes()

for length, nulls in (0, 0), (37, 0), (70, 0.3), (8, 1):
    whole = every_type(length, nulls)
    for batch in whole, whole.slice(min(11, length // 2), 17):
        exchange(batch, batch.schema.names, batch.columns, device_form=batch is whole)

# Offsets in the parent and the children at once, and rows that are null as a whole.
whole = every_type(40, 0.2).drop_columns("null").slice(3)
absent = [k % 5 == 0 for k in range(37)]
rows = pa.StructArray.from_arrays(whole.columns, whole.schema.names, mask=pa.array(absent)).slice(9, 20)
exchange(rows, whole.schema.names, rows.flatten())

# Columns and batches that overlap, and values that are misaligned.
numbers = pa.array(range(100), pa.int64())
odd = pa.Array.from_buffers(pa.int64(), 50, [None, pa.py_buffer(b"." + struct.pack("50q", *range(50))).slice(1)])
batch = pa.record_batch({"a": numbers[:50], "b": numbers[25:75], "c": numbers[:50], "d": numbers[:50].view("u8"), "e": odd})
exchange(batch, batch.schema.names, batch.columns)
exchange(pa.record_batch({}), [], [])

numbers = pa.array(range(100), pa.int64())
take(one(numbers[10:]))
assert give("return t")["odd"].buffers()[1].address == numbers.buffers()[1].address + 80
assert plain(give("return {x = t.odd:slice(1, 5, 2)}")["x"]) == [10, 12, 14]

# What scripts see, and what they make, each without the other direction.
take(pa.record_batch({"n": [1, None], "day": pa.array([1, None], pa.date32()), "s": ["x", None], "b": [True, False]}))
run("""assert(table.concat(t, " ") == "n day s b" and t.n.dtype == "f64" and t.n[1] == 1 and t.n[2] ~= t.n[2])
  assert(t.day.kind == "date" and t.day[1] == 86400 and t.day:isnan()[2] and t.s[1] == "x" and t.s[2] == "")
  assert(t.b[1] == true and t.b[2] == false and not pcall(function() return t.other end))""")
made = give("""local day = gpu.array {"1970-01-02", "1970-01-03", "1970-01-04"}:cast "date"
  return {"z", z = gpu.range(1, 6):eval():slice(6, 1, -2), day = day:shift(1), list = {"b", "a", "b"},
    brain = gpu.array({1.5, 2, -3}, "bf16"), same = gpu.full(3, true), unused = gpu.array {"\\255", "a", "b", "c"}:slice(2, 4)}""")
assert [(name, plain(made[name])) for name in made.schema.names] == [
    ("z", [6, 4, 2]), ("brain", [1.5, 2, -3]), ("day", [None, 86400, 172800]), ("list", ["b", "a", "b"]),
    ("same", [True] * 3), ("unused", ["a", "b", "c"])]

for column in [pa.array([[1]]), pa.array([b"x"]), pa.array([1], pa.duration("s")), pa.array([1], pa.decimal128(5)),
               pa.array([{"a": 1}]), pa.DictionaryArray.from_arrays([0], [1.5])]:
    refused(lambda: take(one(column)), "'odd'", "no type like")
for index in -1, 1:
    refused(lambda: take(one(pa.DictionaryArray.from_arrays([0, index], ["a"], safe=False))), "'odd'", "outside")
for value, kind in (2**53 + 1, "int64"), (2**63 - 1, "int64"), (2**64 - 1, "uint64"):
    refused(lambda: take(one(pa.array([value, None], kind))), "'odd'", "would round")
refused(lambda: take(pa.record_batch([[1], [2]], names=["a", "a"])), "two columns are named 'a'")
refused(lambda: take(pa.array([1])), "record batch")
take(one(pa.array([b"\xff"]).view(pa.string())))
run(r"assert(t.odd[1] == '\255')")
refused(lambda: give("return t"), "'odd'", "not UTF-8")
refused(lambda: give(r"return {['\255'] = {1}}"), "not UTF-8")
refused(lambda: give("return {a = gpu.zeros {2, 2}}"), "'a'", "shape")
refused(lambda: give("return {a = {1}, b = {1, 2}}"), "'b'", "length")
refused(lambda: give("return {a = gpu.gather({1}, {2})}"), "'a'")

lua.lua_close(state)
assert plain(made["z"]) == [6, 4, 2]
del whole, batch, rows, numbers, odd, column
assert pa.total_allocated_bytes() == held
print("every type came back")
