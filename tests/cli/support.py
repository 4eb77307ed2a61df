"""Runs the shoal program in a scratch directory.

CTest sets SHOAL and MPIEXEC, and SHOAL_TEST_DEVICE=cuda to test a GPU or the simulated device.
"""

import contextlib
import hashlib
import json
import os
import signal
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

import numpy as np

SHOAL = os.environ["SHOAL"]
ON_DEVICE = os.environ.get("SHOAL_TEST_DEVICE") == "cuda"
SKIPPED = 77
# Many tiny blocks, each recorded on a slow disk, leave time to interrupt a small run.
SLOWLY = ("--memory", "24K", "--checkpoint", 0, "--threads", 1)

if not ON_DEVICE:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
elif "no GPU can be used" in subprocess.check_output([SHOAL, "info"], text=True):
    sys.exit(SKIPPED)


def command(*arguments, ranks=None, wrapper=None):
    """`wrapper` is a shell script that each rank runs in place of the program, which is "$@"."""
    words = [os.environ["MPIEXEC"], os.environ["MPIEXEC_NUMPROC_FLAG"], ranks] if ranks else []
    if wrapper:
        words += ["sh", "-c", "rank=${PMIX_RANK:-${PMI_RANK:-0}}; " + wrapper, "sh"]
    return [a if isinstance(a, bytes) else str(a) for a in (*words, SHOAL, *arguments)]


def preloading(library):
    """An environment with one of this folder's stand-ins, unless it has not been built."""
    path = os.environ[library]
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    additions = {"LD_PRELOAD": path, "ASAN_OPTIONS": sanitizer}
    return os.environ | (additions if os.path.exists(path) else {})


def messages(text):
    """Without the launcher's."""
    return [line for line in text.splitlines() if line.startswith("shoal")]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until(condition, pause=0.001):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)


def raw_npy(dictionary, data=b"", version=1):
    """A file with exactly this header text."""
    text = dictionary.encode("latin1")
    length = struct.pack("<H" if version == 1 else "<I", len(text))
    return b"\x93NUMPY" + bytes([version, 0]) + length + text + data


def header(shape, descr="<f8", fortran=False):
    return f"{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n"


def job(*steps, inputs="a", outputs="x"):
    """Each step is (op, inputs, outputs, more lines...). The first one's heading is line 4."""

    def files(names):
        return "{" + ", ".join(f'{name} = "{name}.npy"' for name in names) + "}"

    lines = [f"inputs = {files(inputs)}", f"outputs = {files(outputs)}", ""]
    for op, reads, writes, *more in steps:
        lines += ["[[step]]", f'op = "{op}"', f"inputs = {reads}", f"outputs = {writes!r}", *more]
    return "\n".join(lines).encode() + b"\n"


class ProgramTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name, "work")
        self.dir.mkdir()
        # Open MPI's runs share a directory there, which one that ends removes under the others.
        environment = mock.patch.dict(os.environ, TMPDIR=scratch.name)
        environment.start()
        self.addCleanup(environment.stop)
        self.rng = np.random.default_rng(1)

    def random(self, shape, dtype=np.float64):
        values = self.rng.uniform(-1, 1, shape)
        if np.dtype(dtype).kind == "c":
            values = values + 1j * self.rng.uniform(-1, 1, shape)
        return values.astype(dtype)

    def invertible(self, shape, dtype=np.float64):
        """Well conditioned, but in need of pivoting."""
        n = shape[-1]
        return (self.random(shape, dtype) + 2 * n * np.eye(n)[::-1]).astype(dtype)

    def save(self, name, content):
        if isinstance(content, bytes):
            (self.dir / name).write_bytes(content)
        else:
            np.save(self.dir / name, content)
        return name

    def load(self, name):
        return np.load(self.dir / name)

    def contents(self):
        """Digests, since unittest takes minutes to describe how long strings differ."""
        return {
            path.name: hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
            for path in self.dir.iterdir()
        }

    def shoal(self, *arguments, ranks=None, wrapper=None, status=0, **options):
        done = subprocess.run(
            command(*arguments, ranks=ranks, wrapper=wrapper),
            cwd=self.dir,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
            **options,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def summary(self, *arguments, **options):
        return json.loads(self.shoal(*arguments, "--json", **options).stdout)

    def recorded_blocks(self, output="x.npy"):
        try:
            record = json.loads((self.dir / f"{output}.shoal-resume").read_text())
        except FileNotFoundError:
            return 0
        return sum(last - first for first, last in record["finished"])

    def slow_job(self, output):
        """10^8 long dot products from small files. The first is 1."""
        vectors = np.eye(10000, 4000, dtype=np.int8)
        names = self.save("rows.npy", vectors[:, None, None]), self.save("columns.npy", vectors)
        return ["matvec", *names, "-o", output, "--threads", 1]

    def has_begun(self, output):
        """Whether the slow job has written its first result."""
        try:
            with open(self.dir / f"{output}.shoal-partial", "rb") as file:
                return file.read(129)[128:] == b"\1"
        except FileNotFoundError:
            return False

    @contextlib.contextmanager
    def running(self, *arguments, ranks=None, until=None, **options):
        """Gives the process, with its ranks' ids in `pids`, once it has recorded more blocks."""
        before = self.recorded_blocks()
        until = until or (lambda: self.recorded_blocks() > before + 3)
        with tempfile.TemporaryDirectory() as notes:
            process = subprocess.Popen(
                command(*arguments, ranks=ranks, wrapper=f'echo $$ >{notes}/$rank; exec "$@"'),
                cwd=self.dir,
                env=preloading("SLOW_DISK"),
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options,
            )
            with process:
                try:
                    wait_until(lambda: until() or process.poll() is not None)
                    if process.poll() is not None:
                        self.fail(f"it ended too soon: {process.communicate()}")
                    process.pids = [int(Path(notes, str(r)).read_text()) for r in range(ranks or 1)]
                    yield process
                    process.wait(120)
                    wait_until(lambda: not any(map(is_running, process.pids)))
                finally:
                    process.terminate()

    def stop(self, *arguments, ranks=None, number=signal.SIGUSR1, memory=SLOWLY[1]):
        """Runs part of the way, and returns what the program printed."""
        with self.running(*arguments, "--memory", memory, *SLOWLY[2:], ranks=ranks) as process:
            process.send_signal(number)
            output, errors = process.communicate()
        self.assertEqual(process.returncode, 75, errors)
        return output, errors

    def compute(self, op, *inputs, options=(), ranks=None):
        names = [self.save(f"in{i}.npy", content) for i, content in enumerate(inputs)]
        done = self.shoal(op, *names, "-o", "out.npy", "--quiet", *options, ranks=ranks)
        self.assertEqual(done.stdout + done.stderr, "")
        return self.load("out.npy")

    def assert_close(self, result, expected):
        self.assertEqual((result.dtype, result.shape), (expected.dtype, expected.shape))
        tolerance = 100 * np.finfo(result.dtype).eps * np.abs(expected).max(initial=0)
        np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance, equal_nan=False)

    def assert_same(self, result, expected):
        self.assertEqual((result.dtype, result.shape), (expected.dtype, expected.shape))
        np.testing.assert_array_equal(result, expected)

    def assert_refused(self, arguments, *words, ranks=None, status=2, **options):
        """One line that has all of `words`, and no file changed, made or left behind."""
        before = self.contents()
        done = self.shoal(*arguments, ranks=ranks, status=status, **options)
        lines = messages(done.stderr) if ranks else done.stderr.splitlines()
        self.assertEqual(len(lines), 1, done.stderr)
        self.assertTrue(lines[0].startswith("shoal: ") and lines[0].isprintable(), lines)
        for word in words:
            self.assertIn(word, lines[0])
        self.assertEqual(done.stdout, "")
        self.assertEqual(self.contents(), before)
