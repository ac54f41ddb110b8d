"""The peers that are Python libraries.

    libraries.py LIBRARY DEVICE [WORK RESULT.npy INPUT...]

Prints the seconds of a warm call and of the first, and saves the result. The exit status is 3 if the library is not
installed or lacks the device. A work is a method that takes the inputs and returns the call to time, so results and
scratch are allocated beforehand where the library allows it. Nothing waits for the device between calls.
"""
import functools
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

    def exp(self, x):
        out = self.xp.empty_like(x)
        return lambda: self.xp.exp(x, out=out)

    def sin(self, x):
        out = self.xp.empty_like(x)
        return lambda: self.xp.sin(x, out=out)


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
    counted = slice(None)  # the part of a result that gpulua has too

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
        return result[self.counted].cpu().numpy()

    def scan(self, x):
        cumsum, dtype, out = self.torch.cumsum, x.dtype, self.torch.empty_like(x)
        return lambda: cumsum(x, 0, dtype=dtype, out=out)

    def slots_for(self, keys):
        self.counted = keys.unique().long()
        return int(keys.max()) + 1

    def sum_by(self, x, keys):
        slots = self.slots_for(keys)
        return lambda: self.torch.bincount(keys, x, slots)

    def mean_by(self, x, keys):
        sums = self.sum_by(x, keys)
        return lambda: sums() / self.torch.bincount(keys)

    def max_by(self, x, keys):
        slots, index = self.slots_for(keys), keys.long()
        return lambda: x.new_full((slots,), -math.inf).scatter_reduce_(0, index, x, "amax")

    def scatter_add(self, x, positions):
        index = positions - 1
        return lambda: x.new_zeros(10**6).index_add_(0, index, x)

    def scan_by(self, x, keys):
        def call():
            in_order, order = keys.sort(stable=True)
            values = x[order]
            sums, counts = values.cumsum(0), in_order.unique_consecutive(return_counts=True)[1]
            before = (sums - values)[counts.cumsum(0) - counts]
            return self.torch.empty_like(x).scatter_(0, order, sums - before.repeat_interleave(counts))

        return call

    def top(self, x):
        return lambda: x.topk(min(100, len(x))).values

    def lookup(self, x, keys):
        def call():
            in_order, order = keys.sort()
            places = self.torch.searchsorted(in_order, x).clamp_(max=len(keys) - 1)
            return (order + 1)[places] * (in_order[places] == x)

        return call

    def window_max(self, x):
        padded = self.torch.cat([x.new_full((19,), -math.inf), x])[None]
        return lambda: self.torch.nn.functional.max_pool1d(padded, 20, 1)[0]

    def window_sum(self, x):
        def call():
            sums = x.cumsum(0)
            return self.torch.cat([sums[:1000], sums[1000:] - sums[:-1000]])

        return call

    def rows(self, x, width=None):
        width = min(width or math.isqrt(len(x)), len(x))
        return x[: len(x) // width * width].view(-1, width)

    def sum_rows(self, x):
        return functools.partial(self.rows(x, 1000).sum, 1)

    def sum_short_rows(self, x):
        return functools.partial(self.rows(x, 8).sum, 1)

    def scan_rows(self, x):
        return functools.partial(self.rows(x, 1000).cumsum, 1)

    def scan_columns(self, x):
        return functools.partial(self.rows(x).cumsum, 0)

    def transpose(self, x):
        return self.rows(x).t().contiguous

    def gather_rows(self, x, positions):
        return functools.partial(self.rows(x, 128).index_select, 0, positions - 1)

    def sort_rows(self, x):
        rows = self.rows(x, 1000)
        return lambda: rows.sort(stable=True).values

    def short_step(self, x, v, _, z):
        return lambda: self.torch.add(x, v * 0.001, out=z)

    def short_gather(self, x, _, order, z):
        return functools.partial(self.torch.index_select, x, 0, order - 1, out=z)

    def short_scatter(self, x, _, order, z):
        return functools.partial(z.scatter_, 0, order.long() - 1, x)

    def short_shares(self, x, _, __, z):
        return lambda: self.torch.div(x, x.sum(), out=z)

    def short_sort(self, x, *_):
        return lambda: x.sort().values

    def short_sum_by(self, x, _, order, __):
        return lambda: x.new_zeros(64).index_add_(0, order % 64, x)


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


class Arrow(Library):
    """A result is the path of a file of events, or the table that was read from it."""

    def __init__(self, _):
        import pyarrow.compute
        import pyarrow.csv

        pyarrow.set_cpu_count(int(os.environ.get("GPULUA_THREADS", pyarrow.cpu_count())))
        self.csv, self.compute = pyarrow.csv, pyarrow.compute

    def load(self, path):
        return path

    def to_numpy(self, result):
        table = self.csv.read_csv(result) if isinstance(result, str) else result
        columns = {name: table[name] for name in table.column_names}
        columns["time"] = table["time"].cast("int64")
        columns["city"] = self.compute.rank(table["city"].combine_chunks(), tiebreaker="dense")
        columns["user"] = self.compute.utf8_ltrim(table["user"], "usr").cast("int64")
        return numpy.array([column.to_numpy() for column in columns.values()], dtype=numpy.float64)

    def read_csv(self, path):
        return lambda: self.csv.read_csv(path)

    def write_csv(self, path):
        table, copy = self.csv.read_csv(path), path + ".copy"
        return lambda: self.csv.write_csv(table, copy) or copy


class Polars(Library):
    def __init__(self, _):
        if "GPULUA_THREADS" in os.environ:
            os.environ["POLARS_MAX_THREADS"] = os.environ["GPULUA_THREADS"]
        import polars

        self.polars = polars

    def load(self, path):
        return self.polars.Series(numpy.load(path))

    def to_numpy(self, result):
        return (result + 1 if result.dtype.is_integer() else result).to_numpy()

    def sort(self, x):
        return x.sort

    def argsort(self, x):
        return x.arg_sort


class DuckDB(Library):
    """As in db-benchmark, id1 and id2 are enumerations, and each answer becomes a table."""

    COLUMNS = "id1", "id2", "id3", "id4", "id5", "id6", "v1", "v2", "v3"
    QUESTIONS = [
        "select id1, sum(v1) v1 from x group by all",
        "select id1, id2, sum(v1) v1 from x group by all",
        "select id3, sum(v1) v1, avg(v3) v3 from x group by all",
        "select id4, avg(v1) v1, avg(v2) v2, avg(v3) v3 from x group by all",
        "select id6, sum(v1) v1, sum(v2) v2, sum(v3) v3 from x group by all",
        "select id4, id5, quantile_cont(v3, 0.5) median, stddev(v3) std from x group by all",
        'select id3, max(v1) - min(v2) "range" from x group by all',
        "select id6, unnest(max(v3, 2)) v3 from x group by id6",
        "select id2, id4, pow(corr(v1, v2), 2) r2 from x group by all",
        "select id1, id2, id3, id4, id5, id6, sum(v3) v3, count(*) count from x group by all",
    ]

    def __init__(self, _):
        import duckdb

        self.db = duckdb.connect(config={"threads": os.environ.get("GPULUA_THREADS", os.cpu_count())})

    def __getattr__(self, work):
        return functools.partial(self.question, self.QUESTIONS[int(work.removeprefix("question")) - 1])

    def question(self, query, *columns):
        self.db.register("numbers", dict(zip(self.COLUMNS, columns)))
        self.db.execute("""
            create type label as enum (select printf('id%03d', k) from range(1, 101) t(k) order by k);
            create table x as select * replace (
              printf('id%03d', id1)::label as id1, printf('id%03d', id2)::label as id2, printf('id%010d', id3) as id3
            ) from numbers""")
        return lambda: self.db.execute("create or replace table answer as " + query)

    def to_numpy(self, _):
        names = self.db.table("answer").columns
        order = ", ".join(name if name.startswith("id") else f'"{name}" desc' for name in names)
        numbers = ", ".join(f"({name}::varchar)[3:]::double" if name in self.COLUMNS[:3]
                            else f"""coalesce("{name}"::double, 'nan')""" for name in sorted(names))
        return numpy.array(list(self.db.sql(f"select {numbers} from answer order by {order}").fetchnumpy().values()))


LIBRARIES = {
    "NumPy": NumPy,
    "CuPy": CuPy,
    "PyTorch": PyTorch,
    "torch.compile": TorchCompile,
    "JAX": JAX,
    "pandas": Pandas,
    "pandas, Arrow": PandasArrow,
    "pyarrow": Arrow,
    "Polars": Polars,
    "DuckDB": DuckDB,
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
