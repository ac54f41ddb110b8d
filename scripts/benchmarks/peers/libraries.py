"""The peers that are Python libraries.

    libraries.py LIBRARY DEVICE [WORK RESULT.npy INPUT...]

Prints the seconds of a warm call and of the first, and saves the result. The exit status is 3 if the library is not
installed or lacks the device. A work is a method that takes the inputs and returns the call to time, so results and
scratch are allocated beforehand where the library allows it. Nothing waits for the device between calls.
"""
import math
import os
import statistics
import sys
import time

UNAVAILABLE = 3
# As in ../timing.lua.
SAMPLES, SAMPLE_SECONDS, MAX_CALLS = 11, 0.008, 256

try:
    import numpy
except ImportError:
    sys.exit(UNAVAILABLE)


class Library:
    def load(self, path):
        return numpy.load(path)

    def wait(self, result):
        pass

    def to_numpy(self, result):
        return numpy.asarray(result)


class NumPy(Library):
    def __init__(self, _):
        self.xp = numpy

    def scan(self, x):
        out = self.xp.empty_like(x)
        return lambda: x.cumsum(dtype=x.dtype, out=out)

    def diff(self, x):
        out = self.xp.empty_like(x)

        def call():
            out[:1] = x[:1]
            self.xp.subtract(x[1:], x[:-1], out=out[1:])
            return out

        return call

    def variation(self, x):
        diff, out = self.diff(x[::-1]), self.xp.empty_like(x)

        def call():
            steps = diff()
            return self.xp.abs(steps, out=steps).cumsum(dtype=x.dtype, out=out)

        return call

    def gather(self, x, positions):
        indices, out = positions.astype(numpy.intp) - 1, self.xp.empty_like(x)
        return lambda: x.take(indices, out=out, mode="clip")  # "raise" would go through a buffer


class CuPy(NumPy):
    def __init__(self, ordinal):
        import cupy

        self.xp = cupy
        cupy.cuda.Device(ordinal).use()

    def load(self, path):
        return self.xp.asarray(numpy.load(path, mmap_mode="r"))

    def wait(self, result):
        self.xp.cuda.get_current_stream().synchronize()

    def to_numpy(self, result):
        return result.get()


class PyTorch(Library):
    def __init__(self, ordinal):
        import torch

        self.torch = torch
        if not torch.cuda.is_available():
            raise RuntimeError("no GPU")
        torch.cuda.set_device(ordinal)

    def load(self, path):
        return self.torch.from_numpy(numpy.load(path, mmap_mode="c")).cuda()

    def wait(self, result):
        self.torch.cuda.synchronize()

    def to_numpy(self, result):
        return result.cpu().numpy()

    def scan(self, x):
        cumsum, dtype, out = self.torch.cumsum, x.dtype, self.torch.empty_like(x)
        return lambda: cumsum(x, 0, dtype=dtype, out=out)


class TorchCompile(PyTorch):
    def variation(self, x):
        @self.torch.compile(fullgraph=True, dynamic=False)
        def fused(x):
            return x.flip(0).diff(prepend=x.new_zeros(1)).abs().cumsum(0, dtype=x.dtype)

        return lambda: fused(x)


class JAX(Library):
    def __init__(self, ordinal):
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # gpulua shares the device
        import jax

        self.jax, self.device = jax, jax.devices("gpu")[ordinal]

    def load(self, path):
        return self.jax.device_put(numpy.load(path, mmap_mode="r"), self.device)

    def wait(self, result):
        self.jax.block_until_ready(result)

    def variation(self, x):
        xp = self.jax.numpy
        fused = self.jax.jit(lambda x: xp.abs(xp.diff(x[::-1], prepend=xp.zeros(1, x.dtype))).cumsum())
        return lambda: fused(x)

    def drawdown(self, x):
        fused = self.jax.jit(lambda x: (self.jax.lax.cummax(x) - x).max())
        return lambda: fused(x)


class Pandas(Library):
    engine = "c"

    def __init__(self, _):
        import pandas

        self.pandas = pandas

    def load(self, path):
        return path

    def to_numpy(self, result):
        return result.to_numpy(dtype=numpy.float64).T

    def read_csv(self, path):
        return lambda: self.pandas.read_csv(path, engine=self.engine)


class PandasArrow(Pandas):
    engine = "pyarrow"

    def __init__(self, ordinal):
        super().__init__(ordinal)
        import pyarrow

        pyarrow.set_cpu_count(int(os.environ.get("GPULUA_THREADS", pyarrow.cpu_count())))


LIBRARIES = {
    "NumPy": NumPy,
    "CuPy": CuPy,
    "PyTorch": PyTorch,
    "torch.compile": TorchCompile,
    "JAX": JAX,
    "pandas": Pandas,
    "pandas, Arrow": PandasArrow,
}


def measure(library, work, result_path, *input_paths):
    inputs = [library.load(path) for path in input_paths]
    call = getattr(library, work)(*inputs)
    library.wait(inputs)

    def seconds_per_call(calls):
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        library.wait(result)
        return (time.perf_counter() - start) / calls

    first = seconds_per_call(1)
    calls = min(MAX_CALLS, math.ceil(SAMPLE_SECONDS / seconds_per_call(2)))
    median = statistics.median(seconds_per_call(calls) for _ in range(SAMPLES))
    numpy.save(result_path, library.to_numpy(call()).ravel())
    print("median", median, "first", first)


def main(name, device, *job):
    try:
        library = LIBRARIES[name](int(device.partition(":")[2] or 0))
    except (ImportError, RuntimeError):
        sys.exit(UNAVAILABLE)
    if job:
        measure(library, *job)


if __name__ == "__main__":
    main(*sys.argv[1:])
