"""A host in Python that takes another library's tensors through a script and back: dlpack.py LIBGPULUA LIBRARY.

LIBRARY is numpy, torch or cupy. The exit status is 77 if that, or its GPU, is missing.
"""
import ctypes as C
import importlib
import sys

LEGACY_STREAM, CUDA, TOP, SKIPPED = 1, 2, -1, 77
# A capsule keeps the pointer to its name.
NAMES = {"": (b"dltensor", b"used_dltensor"), "_versioned": (b"dltensor_versioned", b"used_dltensor_versioned")}

try:
    library = importlib.import_module(sys.argv[2])
    place = {"device": "cuda"} if library.__name__ == "torch" else {}
    library.zeros(1, **place)
except Exception as error:
    print(error)
    sys.exit(SKIPPED)

lua = C.CDLL("liblua5.4.so.0", C.RTLD_GLOBAL)
gpulua = C.CDLL(sys.argv[1])
python = C.pythonapi
lua.luaL_newstate.restype = C.c_void_p
lua.lua_tolstring.restype = gpulua.gpulua_error_message.restype = C.c_char_p
get_pointer = C.PYFUNCTYPE(C.c_void_p, C.py_object, C.c_char_p)(("PyCapsule_GetPointer", python))
new_capsule = C.PYFUNCTYPE(C.py_object, C.c_void_p, C.c_char_p, C.c_void_p)(("PyCapsule_New", python))


def check(status):
    if status:
        raise ValueError(gpulua.gpulua_error_message().decode())


def take(tensor, kind):
    options = {"max_version": (1, 0)} if kind else {}
    if tensor.__dlpack_device__()[0] == CUDA:
        options["stream"] = LEGACY_STREAM
    capsule, array = tensor.__dlpack__(**options), C.c_void_p()
    managed = C.c_void_p(get_pointer(capsule, NAMES[kind][0]))
    check(getattr(gpulua, "gpulua_from_dlpack" + kind)(C.c_void_p(LEGACY_STREAM), managed, C.byref(array)))
    python.PyCapsule_SetName(C.py_object(capsule), NAMES[kind][1])
    return array


class Result:
    def __init__(self, array, device, kind):
        self.array, self.device, self.kind = array, device, kind

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None, **_):
        managed, export = C.c_void_p(), getattr(gpulua, "gpulua_to_dlpack" + self.kind)
        check(export(C.c_void_p(stream or LEGACY_STREAM), self.array, C.byref(managed)))
        return new_capsule(managed, NAMES[self.kind][0], None)


def through(script, tensor, kind):
    """The script's result for the tensor, as a tensor. Its state is closed by then."""
    state, array, result = C.c_void_p(lua.luaL_newstate()), take(tensor, kind), C.c_void_p()
    assert lua.luaL_loadstring(state, ("local x = ... " + script).encode()) == 0
    check(gpulua.gpulua_push(state, array))
    gpulua.gpulua_drop(array)
    if lua.lua_pcallk(state, 1, 1, 0, None, None):
        raise RuntimeError(lua.lua_tolstring(state, TOP, None).decode())
    check(gpulua.gpulua_get(state, TOP, C.byref(result)))
    lua.lua_close(state)
    back = library.from_dlpack(Result(result, tensor.__dlpack_device__(), kind))
    gpulua.gpulua_drop(result)
    return back


def address(tensor):
    if library.__name__ == "torch":
        return tensor.data_ptr()
    return tensor.data.ptr if library.__name__ == "cupy" else tensor.ctypes.data


def refuses(tensor, kind, fragment):
    try:
        take(tensor, kind)
    except ValueError as error:
        return fragment in str(error)
    return False


def exchange_views(dtype, kind):
    def grid():
        return library.asarray([k % 7 for k in range(120)], dtype=dtype, **place).reshape(4, 5, 6)

    for view in [lambda x: x, lambda x: x.swapaxes(0, 2), lambda x: x[1:, ::2, 2:5], lambda x: x[:, 3].T]:
        x, expected = grid(), grid()
        turned = through("return x:transpose()", view(x), kind)
        assert address(turned) == address(view(x)) and turned.dtype == dtype
        assert turned.swapaxes(0, -1).tolist() == view(x).tolist()
        # While an array has some of the elements, others of them cannot be wrapped.
        del turned
        assert through("return x:scan{axis = 2}", view(x), kind).tolist() == view(x).cumsum(1).tolist()
        through("return x:assign(x + x:max{axis = 1, spread = true})", view(x), kind)
        part = view(expected)
        part += library.amax(part, 0)
        assert x.tolist() == expected.tolist()


def exchange(kind):
    length = 100003
    x = library.asarray([1] * length, dtype=library.int32, **place)
    back = through("return x:scan{out = x}", x, kind)
    assert address(back) == address(x), (address(back), address(x))
    assert x.tolist() == back.tolist() == list(range(1, length + 1))

    doubled = through("return x + x", x[1::2], kind)
    assert address(doubled) != address(x) and doubled.tolist() == list(range(4, 2 * length, 4))
    # NumPy before 2.1 cannot hand on what it has taken.
    if kind or library.__name__ != "numpy":
        again = through("return x:assign(x + x)", doubled, kind)
        assert address(again) == address(doubled) and doubled.tolist() == list(range(8, 4 * length, 8))

    assert refuses(library.asarray([1, 2], dtype=library.complex64, **place), kind, "no type")
    for name in ["int32", "float16"] + ["bfloat16"] * (library.__name__ == "torch"):
        exchange_views(getattr(library, name), kind)
    print(library.__name__, "dltensor" + kind, "on", back.__dlpack_device__(), "came back at the same address")


exchange("")
if "max_version" in (type(library.zeros(1, **place)).__dlpack__.__doc__ or "") or library.__name__ != "numpy":
    exchange("_versioned")
