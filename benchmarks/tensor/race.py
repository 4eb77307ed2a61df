"""Races the tensor ops against memory, NumPy, PyTorch and oneDNN, on one thread.

Usage: race.py TIMER [--alone] [SECTION...], where TIMER is shoal_tensor_timer and the sections are
elementwise, reductions, layouts and convolution. --alone leaves NumPy and PyTorch out.
"""

import importlib
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ["OMP_NUM_THREADS"] = "1"
TIMER = sys.argv[1]
ALONE = "--alone" in sys.argv
np: Any = importlib.import_module("numpy")
torch: Any = None if ALONE else importlib.import_module("torch")

BYTES = 128 << 20
Shape = tuple[int, ...]
# In a shape, 0 is the axis that is as long as BYTES allows.
ELEMENTWISE: list[tuple[str, str, Shape, Shape, str]] = [
    ("add", "float32", (0,), (0,), ""),
    ("multiply", "float64", (0,), (), ""),
    ("add", "float32", (0, 3), (3,), ""),
    ("multiply", "float32", (0, 3), (0, 1), ""),
    ("multiply", "float64", (0, 3), (0, 1), ""),
    ("subtract", "float64", (0, 1), (7,), ""),
    ("multiply", "float64", (0, 3, 3), (0, 1, 3), ""),
    ("divide", "float32", (0, 22), (0, 1), ""),
    ("add", "float32", (0, 1001), (1001,), ""),
    ("add", "float32", (0, 54, 13, 13), (54, 1, 1), "--relu"),
    ("add", "float32", (0, 13, 54), (0, 1, 54), ""),
    ("maximum", "float32", (0,), (0,), ""),
    ("less", "float32", (0,), (0,), ""),
    ("multiply", "complex64", (0,), (0,), ""),
    ("add", "uint8", (0, 3), (0, 1), ""),
    ("add", "int8", (0,), (0,), "--quantized"),
    ("add", "float64", (0, 4001), (0, 4001), "--to columns"),
    ("add", "float32", (0, 1001), (0, 1001), "--to columns"),
    ("add", "float64", (0, 3), (0, 3), "--to columns"),
    ("multiply", "float32", (3, 0), (0,), ""),
    ("pow", "float32", (0,), (0,), ""),
    ("pow", "float64", (0,), (0,), ""),
    ("atan2", "float32", (0,), (0,), ""),
    ("atan2", "float64", (0,), (0,), ""),
    ("remainder", "float32", (0,), (0,), ""),
    ("floor_divide", "float64", (0,), (0,), ""),
    ("remainder", "int32", (0,), (0,), ""),
    ("floor_divide", "int64", (0,), (0,), ""),
]
REDUCTIONS: list[tuple[str, str, Shape, Shape]] = [
    ("sum", "float32", (0,), (0,)),
    ("sum", "float64", (0,), (0,)),
    ("max", "float32", (0,), (0,)),
    ("norm", "float64", (0,), (0,)),
    ("sum", "int8", (0,), (0,)),
    ("mean", "float64", (0, 3), (0,)),
    ("norm", "float64", (0, 3), (1,)),
    ("sum", "float32", (0, 89), (1,)),
    ("max", "float32", (0, 89), (1,)),
    ("sum", "float32", (0, 1001), (1,)),
    ("sum", "float32", (0, 7), (1,)),
    ("sum", "float64", (0, 22), (1,)),
    ("sum", "int8", (0, 22), (1,)),
    ("min", "float64", (0, 1001), (0,)),
    ("sum", "float64", (0, 1001), (0,)),
    ("sum", "float64", (4, 0), (0,)),
    ("sum", "float32", (0, 54, 13, 13), (0, 2, 3)),
]
LAYOUTS: list[tuple[str, Shape, str, str]] = [
    ("float32", (0, 64, 56, 56), "first", "last"),
    ("float32", (0, 54, 37, 37), "last", "first"),
    ("float32", (0, 3, 224, 224), "last", "first"),
    ("uint8", (0, 3, 224, 224), "first", "last"),
    ("float64", (0, 22, 89, 89), "first", "last"),
    ("float32", (0, 300, 14, 14), "first", "last"),
    ("float32", (0, 64, 56, 56), "first", "4"),
    ("float32", (0, 3, 224, 224), "4", "first"),
    ("float32", (0, 3, 224, 224), "first", "4"),
    ("float32", (0, 54, 37, 37), "8", "last"),
    ("float32", (0, 64, 56, 56), "4", "16"),
    ("uint8", (0, 54, 37, 37), "first", "8"),
]
# The dtype, x, w, the stride, and the layout of x and y with any flags.
# The padding is half the kernel.
CONVOLUTION: list[tuple[str, Shape, Shape, int, str]] = [
    ("float32", (32, 64, 56, 56), (64, 64, 3, 3), 1, "first"),
    ("float32", (32, 64, 56, 56), (64, 64, 3, 3), 1, "last"),
    ("float32", (32, 256, 14, 14), (256, 256, 3, 3), 1, "first"),
    ("float32", (32, 3, 224, 224), (64, 3, 7, 7), 2, "first"),
    ("float32", (32, 22, 89, 89), (54, 22, 3, 3), 2, "last"),
    ("float32", (2, 32, 32, 32, 32), (32, 32, 3, 3, 3), 1, "first"),
    ("float32", (32, 64, 56, 56), (64, 64, 3, 3), 1, "last --relu"),
    ("float32", (16, 3, 224, 224), (64, 3, 7, 7), 2, "last --relu"),
    ("float32", (16, 64, 56, 56), (256, 64, 1, 1), 1, "first"),
    ("float32", (16, 256, 56, 56), (64, 256, 1, 1), 1, "first"),
    ("float32", (16, 54, 37, 37), (89, 54, 1, 1), 1, "last --relu"),
    ("float32", (16, 256, 56, 56), (128, 256, 1, 1), 2, "first"),
    ("float32", (16, 48, 4001), (80, 48, 5), 1, "first"),
    ("float32", (16, 96, 27, 27), (96, 24, 5, 5), 1, "last --relu"),
    ("float32", (32, 256, 14, 14), (256, 16, 3, 3), 1, "first"),
    ("float32", (1, 22, 20, 20, 20), (54, 22, 3, 3, 3), 1, "first"),
    ("float32", (1, 512, 7, 7), (512, 512, 3, 3), 1, "last"),
    ("float32", (1, 512, 7, 7), (512, 512, 3, 3), 1, "last --plan"),
    ("float32", (1, 2048, 7, 7), (512, 2048, 1, 1), 1, "last"),
    ("float32", (1, 256, 14, 14), (256, 256, 3, 3), 1, "last"),
    ("float32", (1, 1024, 14, 14), (256, 1024, 1, 1), 1, "first --plan"),
    ("float32", (8, 512, 14, 14), (512, 16, 3, 3), 1, "first --plan"),
    ("float32", (1, 16, 48, 48, 48), (32, 16, 3, 3, 3), 2, "last --relu --plan"),
    ("float32", (16, 3, 224, 224), (16, 3, 3, 3), 2, "last"),
    ("float64", (16, 64, 56, 56), (64, 64, 3, 3), 1, "first"),
    ("float64", (16, 64, 56, 56), (64, 64, 3, 3), 1, "last"),
    ("float64", (16, 22, 89, 89), (54, 22, 3, 3), 1, "last"),
    ("float64", (16, 256, 14, 14), (256, 256, 3, 3), 1, "first"),
    ("float32", (2, 1, 2048, 2048), (1, 1, 5, 5), 1, "first"),
    ("float64", (1, 1, 150, 150, 150), (1, 1, 3, 3, 3), 1, "first"),
    ("float64", (4, 1, 1_000_003), (1, 1, 13), 1, "first"),
    ("float32", (8, 3, 500, 500), (7, 3, 3, 3), 1, "first"),
    ("float32", (64, 128, 56, 56), (128, 1, 3, 3), 1, "first"),
    ("float32", (64, 128, 56, 56), (128, 1, 3, 3), 1, "last"),
    ("float32", (64, 54, 89, 89), (54, 1, 5, 5), 2, "first"),
    ("float64", (16, 128, 56, 56), (128, 1, 3, 3), 1, "first"),
]


def listed(shape: Shape) -> str:
    return ",".join(map(str, shape))


def sized(dtype: str, *shapes: Shape) -> list[Shape]:
    ones = [tuple(extent or 1 for extent in shape) for shape in shapes]
    length = BYTES // np.dtype(dtype).itemsize // math.prod(np.broadcast_shapes(*ones))
    return [tuple(extent or length for extent in shape) for shape in shapes]


def shown(shape: Shape) -> str:
    return "(" + ", ".join(str(extent or "N") for extent in shape) + ")"


def time_shoal(op: str, dtype: str, a: Shape, *more: str) -> tuple[float, float]:
    own, yardstick = subprocess.check_output([TIMER, op, dtype, "--a", listed(a), *more]).split()
    return float(own), float(yardstick)


def best_seconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def array(shape: Shape, dtype: str, form: str = "first") -> Any:
    if form == "last":
        return np.moveaxis(np.ones((shape[0], *shape[2:], shape[1]), dtype), -1, 1)
    return np.ones(shape, dtype, order="F" if form == "columns" else "C")


def print_row(label: str, figure: str, own: float, others: list[float]) -> None:
    ratios = [f"{other / own:.2f}" if math.isfinite(other) else "" for other in others]
    print("|", " | ".join([label, figure, *ratios]), "|", flush=True)


def print_header(*names: str) -> None:
    print("\n|", " | ".join(names), "|\n" + "|---" * len(names) + "|")


def elementwise() -> None:
    print_header("Call", "ms", "Stream", "NumPy", "PyTorch")
    for op, dtype, a_form, b_form, extra in ELEMENTWISE:
        a_shape, b_shape = sized(dtype, a_form, b_form)
        more = (["--b", listed(b_shape)] if b_shape else []) + extra.split()
        own, stream = time_shoal(op, dtype, a_shape, *more)
        peers = [math.inf, math.inf]
        if not ALONE and extra in ("", "--to columns"):
            a, b = array(a_shape, dtype), array(b_shape, dtype, extra.removeprefix("--to "))
            for operand, highest in ((a, 100), (b, 7)):  # The timer's ranges.
                values = np.linspace(1, highest, 4096).astype(dtype)
                operand.ravel("K")[:] = np.resize(values, operand.size)
            out = getattr(np, op)(a, b)
            x, y, z = map(torch.from_numpy, (a, b, out))
            peers = [
                best_seconds(partial(getattr(np, op), a, b, out=out)),
                best_seconds(partial(getattr(torch, op), x, y, out=z)),
            ]
        note = extra.replace("--to", "b in").lstrip("-")
        label = f"{op} {dtype} {shown(a_form)}, {shown(b_form)} {note}".strip()
        print_row(label, f"{own * 1e3:.1f}", own, [stream, *peers])


def reductions() -> None:
    print_header("Call", "ms", "Stream", "NumPy", "PyTorch")
    for op, dtype, form, axes in REDUCTIONS:
        (shape,) = sized(dtype, form)
        own, stream = time_shoal(op, dtype, shape, "--axes", listed(axes))
        peers = [math.inf, math.inf]
        if not ALONE:
            x = array(shape, dtype)
            theirs = [
                library.linalg.norm if op == "norm" else getattr(library, name)
                for name in ["a" + op if op in ("min", "max") else op]
                for library in (np, torch)
            ]
            whole = len(axes) == len(shape)
            peers = [
                best_seconds(partial(theirs[0], x, axis=None if whole else axes)),
                best_seconds(partial(theirs[1], torch.from_numpy(x), dim=axes)),
            ]
        label = f"{op} {dtype} {shown(form)} over {listed(axes)}"
        print_row(label, f"{own * 1e3:.1f}", own, [stream, *peers])


def layouts() -> None:
    print_header("Reorder", "ms", "memcpy", "NumPy", "PyTorch")
    for dtype, form, source, target in LAYOUTS:
        (shape,) = sized(dtype, form)
        own, memcpy = time_shoal("reorder", dtype, shape, "--from", source, "--to", target)
        peers = [math.inf, math.inf]
        if not ALONE and source.isalpha() and target.isalpha():
            a, b = array(shape, dtype, source), array(shape, dtype, target)
            peers = [
                best_seconds(partial(np.copyto, b, a)),
                best_seconds(partial(torch.from_numpy(b).copy_, torch.from_numpy(a))),
            ]
        label = f"{dtype} {shown(form)}, {source} to {target}"
        print_row(label, f"{own * 1e3:.1f}", own, [memcpy, *peers])


def convolution() -> None:
    print_header("x, w", "GFLOP/s", "oneDNN", "PyTorch")
    for dtype, x_shape, w_shape, stride, words in CONVOLUTION:
        form, *flags = words.split()
        pad, groups = w_shape[-1] // 2, x_shape[1] // w_shape[1]
        more = f"--b {listed(w_shape)} --stride {stride} --pad {pad} --groups {groups}"
        own, onednn = time_shoal("conv", dtype, x_shape, *more.split(), "--from", form, *flags)
        theirs = math.inf
        if not ALONE:
            operands = array(x_shape, dtype, form), array(w_shape, dtype), array(w_shape[:1], dtype)
            conv = getattr(torch.nn.functional, f"conv{len(x_shape) - 2}d")
            theirs = best_seconds(
                partial(conv, *map(torch.from_numpy, operands), stride, pad, 1, groups)
            )
        pixels = x_shape[0] * math.prod(math.ceil(extent / stride) for extent in x_shape[2:])
        label = f"{dtype} {shown(x_shape)}, {shown(w_shape)}"
        label += (", stride 2" if stride == 2 else "") + (", last" if form == "last" else "")
        label += "".join(flag.replace("--", ", ") for flag in flags)
        print_row(label, f"{2e-9 * pixels * math.prod(w_shape) / own:.0f}", own, [onednn, theirs])


if __name__ == "__main__":
    chosen = [name for name in sys.argv[2:] if name != "--alone"]
    for section in (elementwise, reductions, layouts, convolution):
        if not chosen or section.__name__ in chosen:
            section()
