"""Runs the shoal program in a scratch directory. CTest sets SHOAL and MPIEXEC."""

import hashlib
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

SHOAL = os.environ["SHOAL"]


def command(*arguments, ranks=None):
    launcher = [os.environ["MPIEXEC"], os.environ["MPIEXEC_NUMPROC_FLAG"], ranks] if ranks else []
    return [a if isinstance(a, bytes) else str(a) for a in (*launcher, SHOAL, *arguments)]


def raw_npy(dictionary, data=b"", version=1):
    """A file with exactly this header text."""
    text = dictionary.encode("latin1")
    length = struct.pack("<H" if version == 1 else "<I", len(text))
    return b"\x93NUMPY" + bytes([version, 0]) + length + text + data


def header(shape, descr="<f8", fortran=False):
    return f"{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n"


class ProgramTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)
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

    def shoal(self, *arguments, ranks=None, status=0, **options):
        done = subprocess.run(
            command(*arguments, ranks=ranks),
            cwd=self.dir,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
            **options,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def compute(self, op, *inputs, options=(), ranks=None):
        names = [self.save(f"in{i}.npy", content) for i, content in enumerate(inputs)]
        done = self.shoal(op, *names, "-o", "out.npy", *options, ranks=ranks)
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
        lines = done.stderr.splitlines()
        if ranks:  # The launcher adds lines of its own.
            lines = [line for line in lines if line.startswith("shoal")]
        self.assertEqual(len(lines), 1, done.stderr)
        self.assertTrue(lines[0].startswith("shoal: ") and lines[0].isprintable(), lines)
        for word in words:
            self.assertIn(word, lines[0])
        self.assertEqual(done.stdout, "")
        self.assertEqual(self.contents(), before)
