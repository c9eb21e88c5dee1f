"""The kernel suites at their default sizes, each beside its limit or peer, as a Markdown table.

python benchmarks/kernels.py [--device cpu] [WORKLOAD ...]
"""

import argparse
import time
from functools import cache, partial
from itertools import product

import numpy as np
from checked import plan

from seatrial import workloads
from seatrial.campaign.suites import suites
from seatrial.model.job import Sampling
from seatrial.model.units import show_number
from seatrial.node.probe import probe
from seatrial.node.sampling import take_samples
from seatrial.workloads.contract import Context

PER_CYCLE = {"coulomb": (16, 1e9), "mri-fhd": (16 / 2, 1e9), "md5": (64 / 128, 1e6)}
"""Evaluations on one multiprocessor, as docs/workloads/kernels.md derives them, and how many make a unit."""


def seconds_of(call, wait):
    """The median of five bursts of a tenth of a second."""

    def burst(calls):
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    burst(1)
    calls = max(int(0.1 / burst(2)), 1)
    return float(np.median([burst(calls) for _ in range(5)]))


def on_gpu(call):
    import cupy

    return seconds_of(call, cupy.cuda.Device().synchronize)


@cache
def copy_bandwidth():
    import cupy

    source, target = cupy.random.random((2, 2**27))
    return 2 * source.nbytes / on_gpu(lambda: target.data.copy_from_device_async(source.data, source.nbytes))


def gpu_library(name, options, inputs):
    """The plainest call that does the same work on the same arrays, with its name."""
    import cupy
    import cupyx.scipy.sparse

    if name == "gemm" and options.precision in ("fp64", "fp32", "fp16"):
        return "`cupy.matmul`", partial(cupy.matmul, inputs[0], inputs[1].T)
    if name == "gemm":
        return torch_product(options.precision, *inputs)
    if name == "spmv":
        return "CuPy's `@`", partial(
            cupyx.scipy.sparse.csr_matrix(tuple(inputs[:3]), (options.rows,) * 2).dot, inputs[3]
        )
    function = {"fft": cupy.fft.fft, "reduction": cupy.sum, "sort": cupy.sort, "scan": cupy.cumsum}.get(name)
    return function and (f"`cupy.{function.__name__}`", partial(function, inputs[0]))


def torch_product(precision, a, b):
    """For the precisions that CuPy lacks."""
    try:
        import torch
    except ImportError:
        return None
    torch.backends.cuda.matmul.allow_tf32 = True
    kind = {"tf32": torch.float32, "bf16": torch.bfloat16, "fp8": torch.float8_e4m3fn, "int8": torch.int8}[precision]
    a, b = (torch.from_dlpack(each.view("u1")).view(kind) for each in (a, b))
    if precision == "fp8":
        one = torch.ones((), device="cuda")
        return "PyTorch", partial(torch._scaled_mm, a, b.T, one, one, out_dtype=torch.bfloat16)
    return "PyTorch", partial(torch._int_mm if precision == "int8" else torch.mm, a, b.T)


def gpu_limits(name, options, trial, gpu):
    """Pairs of a name and a rate."""
    import cupy

    if name == "transfer" and options.host == "pinned":
        import cupyx

        there, here = cupy.empty(2**28, "u1"), cupyx.empty_pinned(2**28, "u1")
        call = partial(there.set, here) if options.direction == "up" else partial(there.get, out=here)
        yield "CuPy's copy", 2**28 / 1e9 / on_gpu(call)
    if not workloads.load(name).demand:
        return
    step = workloads.load(name).demand(options)
    library = gpu_library(name, options, trial.machine.inputs)
    if name in PER_CYCLE:
        cycles = cupy.cuda.Device().attributes["MultiProcessorCount"] * gpu.max_clock_mhz * 1e6
        yield "instructions", cycles * PER_CYCLE[name][0] / PER_CYCLE[name][1]
    elif name in ("reduction", "scan", "spmv") or not (library or name == "gemm"):
        yield "copy bandwidth", step.work * copy_bandwidth() / step.traffic
    if library:
        yield library[0], step.work / on_gpu(library[1])


def cpu_limits(name, options, trial, _):
    """What NumPy or SciPy gives in one call, on however many threads that uses."""
    import scipy.fft
    import scipy.sparse

    first, *rest = trial.machine.inputs
    out = trial.output()
    matrix = scipy.sparse.csr_array((first, *rest[:2]), (len(out),) * 2) if name == "spmv" else None
    calls = {
        "memory": ("NumPy", lambda: np.add(first, 3 * rest[0], out=out) if rest else np.copyto(out, first)),
        "gemm": ("`numpy.matmul`", lambda: first @ rest[0].T),
        "fft": ("`scipy.fft`", lambda: scipy.fft.fft(first, workers=-1)),
        "reduction": ("`numpy.sum`", first.sum),
        "scan": ("`numpy.cumsum`", lambda: first.cumsum(out=out)),
        "sort": ("`numpy.sort`", lambda: np.sort(first)),
        "spmv": ("SciPy's `@`", lambda: matrix @ rest[2]),
    }
    if name in calls:
        yield calls[name][0], trial.work / seconds_of(calls[name][1], lambda: None)


def note(figure, value):
    words = figure.name.removeprefix("rate_").replace("_", " ")
    return f"{words} {value:.3g} µs" if figure.unit == "us" else f"{show_number(float(f'{value:.3g}'))} {words}"


def line(name, device, settings):
    workload, problem = workloads.load(name), plan(name, device, **settings)
    trial = workload.start(problem.options, Context(problem.seats))
    trial.warm_up()
    samples = take_samples(trial, Sampling(), workload.pace)
    if not samples[-1].check.passed:
        raise SystemExit(f"{name}: wrong result: {samples[-1].check.detail}")
    rate = np.mean([sample.rate for sample in samples])
    beside = np.mean([[figure.value for figure in sample.figures] for sample in samples], axis=0)
    notes = map(note, samples[0].figures, beside)
    limits = list((gpu_limits if device.gpu else cpu_limits)(name, problem.options, trial, device.gpu))
    cells = (
        " ".join((f"`{name}`", *settings.values())),
        workload.unit,
        show_number(rate),
        "; ".join(f"{show_number(limit)}, {what}" for what, limit in limits),
        "; ".join(f"{rate / limit:.0%}" for _, limit in limits),
        "; ".join(notes),
    )
    return f"| {' | '.join(cells if device.gpu else cells[:-1])} |"


def lines(device, names=()):
    yield f"| Kernel | Unit | Seatrial | {'Limit' if device.gpu else 'Peer'} | Ratio |" + " Beside it |" * bool(
        device.gpu
    )
    yield "|---|---|---:|---|---:|" + "---|" * bool(device.gpu)
    for name, sweep in suites()["kernels"].items():
        workload = workloads.load(name)
        for settings in (dict(zip(sweep, values, strict=True)) for values in product(*sweep.values())):
            if (not names or name in names) and workload.plan(workload.options(**settings), [device]):
                yield line(name, device, settings)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    chosen = next(each for each in probe([]).devices("here") if each.is_named(arguments.device))
    for text in lines(chosen, arguments.names):
        print(text, flush=True)
