"""Times `shoal inverse` against copying its input plus the kernel's own time, on one thread.

Usage: program.py SHOAL [DIRECTORY]. The directory needs 2 GiB, and memory to cache it.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILE_BYTES = 512 << 20
ROUNDS = 3


def seconds(command: list[str], output: Path) -> float:
    output.unlink(missing_ok=True)
    start = time.perf_counter()
    subprocess.run(command, check=True)
    return time.perf_counter() - start


def kernel_seconds(shoal: str, size: int, count: int) -> float:
    """Timed on a batch that stays in cache, since the copy already pays for memory traffic."""
    cached = max(2, (256 << 10) // (8 * size * size))
    options = ["--size", str(size), "--count", str(cached), "--repeats", "200", "--threads", "1"]
    text = subprocess.check_output([shoal, "bench", "inverse", *options], text=True)
    return count / float(re.findall(r"(\d+) matrices/s", text)[0])


def relabel_as_fortran(path: Path) -> None:
    """The same random numbers then make other matrices."""
    with path.open("r+b") as file:
        header = file.read(128)
        file.seek(0)
        file.write(header.replace(b"False", b"True "))


def main(shoal: str, directory: Path) -> None:
    source, output = directory / "a.npy", directory / "x.npy"
    copy = ["cp", "--reflink=never", str(source), str(output)]
    invert = [shoal, "inverse", str(source), "-o", str(output), "--threads", "1"]
    print("| n | Order | cp, s | Kernel, s | shoal, s | Ratio |\n|---|---|---|---|---|---|")
    for size in (3, 8, 32, 128):
        count = FILE_BYTES // (8 * size * size)
        shape = f"{count},{size},{size}"
        subprocess.run([shoal, "generate", "--shape", shape, "-o", source], check=True)
        kernel = kernel_seconds(shoal, size, count)
        for order in ("C", "Fortran"):
            if order == "Fortran":
                relabel_as_fortran(source)
            rounds = [(seconds(copy, output), seconds(invert, output)) for _ in range(ROUNDS)]
            copied, inverted = min(r[0] for r in rounds), min(r[1] for r in rounds)
            ratio = inverted / (copied + kernel)
            print(
                f"| {size} | {order} | {copied:.2f} | {kernel:.2f} | {inverted:.2f} | {ratio:.2f} |"
            )
        source.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[2] if len(sys.argv) > 2 else None) as scratch:
        main(sys.argv[1], Path(scratch))
