"""Times `shoal inverse`: against a copy, on more cores, from the disk, in a job, and for memory.

Usage: program.py SHOAL [DIRECTORY]. The directory needs 9 GiB, and memory to cache 2 GiB.
GNU time and mpirun must be on the PATH.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILE_BYTES = 512 << 20
LARGE_FILE_BYTES = 4 << 30
ROUNDS = 3
JOB = """
inputs = {a = "a.npy"}
outputs = {x = "x.npy"}
[[step]]
op = "inverse"
inputs = "a"
outputs = "x"
[[step]]
op = "matmul"
inputs = ["x", "a"]
outputs = "product"
[[step]]
op = "norm"
inputs = "product"
outputs = "sizes"
axis = [1, 2]
"""
SUM = """
[[step]]
op = "sum"
inputs = "sizes"
outputs = "total"
"""


class Race:
    def __init__(self, shoal: str, directory: Path) -> None:
        self.shoal = shoal
        self.source, self.output = directory / "a.npy", directory / "x.npy"
        self.copy = ["cp", "--reflink=never", str(self.source), str(self.output)]

    def invert(self, *options: str) -> list[str]:
        files = [str(self.source), "-o", str(self.output)]
        return [self.shoal, "inverse", *files, "--device=cpu", "--json", *options]

    def generate(self, size: int, file_bytes: int = FILE_BYTES) -> int:
        count = file_bytes // (8 * size * size)
        shape = f"{count},{size},{size}"
        self.source.unlink(missing_ok=True)
        self.output.unlink(missing_ok=True)
        subprocess.run(
            [self.shoal, "generate", "-q", "--shape", shape, "-o", self.source], check=True
        )
        return count

    def relabel_as_fortran(self) -> None:
        """The same random numbers then make other matrices."""
        with self.source.open("r+b") as file:
            header = file.read(128)
            file.seek(0)
            file.write(header.replace(b"False", b"True "))

    def run(self, command: list[str]) -> tuple[float, str]:
        self.output.unlink(missing_ok=True)
        start = time.perf_counter()
        text = subprocess.check_output(command, text=True)
        return time.perf_counter() - start, text

    def best_of_each(self, *commands: list[str]) -> list[float]:
        rounds = [[self.run(command)[0] for command in commands] for _ in range(ROUNDS)]
        return [min(times) for times in zip(*rounds, strict=True)]

    def kernel_seconds(self, size: int, count: int) -> float:
        """Timed on a batch that stays in cache, since the copy already pays for memory traffic."""
        cached = max(2, (256 << 10) // (8 * size * size))
        options = f"--size {size} --count {cached} --repeats 200 --threads 1 --device cpu".split()
        text = subprocess.check_output([self.shoal, "bench", "inverse", *options], text=True)
        return count / float(re.findall(r"(\d+) matrices/s", text)[0])

    def against_a_copy(self) -> None:
        print("| n | Order | cp, s | Kernel, s | shoal, s | Ratio |\n|---|---|---|---|---|---|")
        for size in (3, 8, 32, 128):
            kernel = self.kernel_seconds(size, self.generate(size))
            for order in ("C", "Fortran"):
                if order == "Fortran":
                    self.relabel_as_fortran()
                copied, inverted = self.best_of_each(self.copy, self.invert("--threads=1"))
                cells = (
                    f"{x:.2f}" for x in (copied, kernel, inverted, inverted / (copied + kernel))
                )
                print(f"| {size} | {order} | {' | '.join(cells)} |")

    def on_two_cores(self) -> None:
        """By the program's own clock, which leaves out the start of MPI."""
        print("\n| n | One core, s | Efficiency of 2 threads | Of 2 ranks |\n|---|---|---|---|")
        commands = [self.invert("--threads=1"), self.invert("--threads=2")]
        commands.append(["mpirun", "-n", "2", *commands[0]])
        for size in (8, 54, 128, 256):
            self.generate(size)
            one, threads, ranks = (
                min(json.loads(self.run(command)[1])["seconds"]["total"] for _ in range(ROUNDS))
                for command in commands
            )
            print(f"| {size} | {one:.2f} | {one / threads / 2:.0%} | {one / ranks / 2:.0%} |")

    def from_the_disk(self) -> None:
        """If reading overlaps the arithmetic, a cold run takes the longer of the two."""
        print("\n| n | Reading alone, s | Cached run, s | Cold run, s |\n|---|---|---|---|")

        def cold(command: list[str]) -> float:
            with self.source.open("rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            return self.run(command)[0]

        read = ["dd", f"if={self.source}", "of=/dev/null", "bs=1M", "status=none"]
        invert = self.invert("--threads=1")
        for size in (8, 128):
            self.generate(size)
            (cached,) = self.best_of_each(invert)
            reading, both = (min(cold(each) for _ in range(ROUNDS)) for each in (read, invert))
            print(f"| {size} | {reading:.2f} | {cached:.2f} | {both:.2f} |")

    def peak(self, command: list[str]) -> int:
        """In MiB. A child of this process would inherit its peak."""
        report = self.source.with_name("peak")
        self.run(["time", "--format=%M", f"--output={report}", *command])
        return int(report.read_text()) >> 10

    def in_a_job(self) -> None:
        """A last sum over the batch takes next to no time, but makes the job be held whole."""
        print("\n| Job | Seconds | Peak MiB |\n|---|---|---|")
        self.generate(8)
        job = self.source.with_name("job.toml")
        command = [self.shoal, "run", str(job), "--threads=1", "--device=cpu"]
        for name, text in ("In chunks", JOB), ("Held whole", JOB + SUM):
            job.write_text(text)
            print(f"| {name} | {self.best_of_each(command)[0]:.2f} | {self.peak(command)} |")

    def in_memory(self) -> None:
        idle = self.peak([self.shoal, "info", "--device=cpu"])
        print(f"\nPeak MiB on 4 GiB with --memory 256M, above the {idle} of `shoal info`:\n")
        print("| n | C order | Fortran order |\n|---|---|---|")
        for size in (8, 256):
            self.generate(size, LARGE_FILE_BYTES)
            row_major = self.peak(self.invert("--memory=256M"))
            self.relabel_as_fortran()
            column_major = self.peak(self.invert("--memory=256M"))
            print(f"| {size} | {row_major - idle} | {column_major - idle} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[2] if len(sys.argv) > 2 else None) as scratch:
        race = Race(sys.argv[1], Path(scratch))
        race.against_a_copy()
        race.on_two_cores()
        race.from_the_disk()
        race.in_a_job()
        race.in_memory()
