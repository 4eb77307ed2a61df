"""Bad files and bad usage get one clear line, status 2, and change nothing."""

import gzip
import io
import os
import subprocess

import numpy as np
from support import ProgramTest, command, header, raw_npy

GOOD = raw_npy(header((2, 2)), np.eye(2).tobytes())
INVERT = ["inverse", "a.npy", "-o", "x.npy"]


def zipped():
    stream = io.BytesIO()
    np.savez(stream, a=np.eye(2))
    return stream.getvalue()


class BadInput(ProgramTest):
    def setUp(self):
        super().setUp()
        self.save("x.npy", b"an earlier result")
        self.save("a.npy", GOOD)

    def test_the_file_and_the_cause_are_named(self):
        for content, cause in [
            (b"", "is empty"),
            (b"1,2\n3,4\n", "not a .npy file"),
            (zipped(), ".npz"),
            (gzip.compress(GOOD), "gzip"),
            (GOOD[:-1], "takes 32 bytes, but only 31"),
            (raw_npy(header((2, 2)), version=4), "version 4.0"),
            (raw_npy(header((2, 2)).ljust(200000), version=2), "the limit is"),
            (np.array([[1, None]], object), "Python objects"),
            (np.array([["a"]]), "text"),
            (np.zeros((2, 2), [("x", "f8")]), "named fields"),
            (np.zeros((2, 2), "M8[s]"), "'<M8[s]'"),
            (raw_npy(header((1, 1), "<f16"), bytes(16)), "double precision"),
            (np.zeros((4, 2, 3)), "(4, 2, 3), but its matrices must be square"),
            (np.zeros(2), "shape (2,), but needs at least 2 axes"),
            (np.zeros(()), "shape (), but needs at least 2 axes"),
            (np.zeros((1,) * 9), "9 axes"),
            (raw_npy(header((10**12, 3, 3))), "truncated"),
            (raw_npy(header((2**40, 2**40, 2**40))), "no file can hold"),
            (raw_npy(header((10**30, 1, 1))), "extent"),
            (raw_npy(header((-1, 2, 2))), "extent"),
            (raw_npy(header((2, 2), fortran=1)), "fortran_order"),
            (raw_npy("{'descr': '<f8', 'shape': ()}"), "'fortran_order' is missing"),
            (raw_npy("{'shape': (), 'shape': ()}"), "unexpected key"),
            (raw_npy(header((2, 2)) + "x", bytes(32)), "after the dictionary"),
        ]:
            with self.subTest(cause=cause):
                self.save("a.npy", content)
                self.assert_refused(INVERT, "a.npy ", cause)

    def test_a_file_cut_anywhere_is_truncated(self):
        for length in range(1, len(GOOD)):
            self.save("a.npy", GOOD[:length])
            self.assert_refused(INVERT, "a.npy is truncated")

    def test_a_damaged_header_is_refused_or_read_as_numpy_reads_it(self):
        for _ in range(300):
            content = bytearray(GOOD)
            content[self.rng.integers(len(GOOD) - 32)] = self.rng.integers(256)
            self.save("a.npy", bytes(content))
            done = subprocess.run(command(*INVERT), cwd=self.dir, capture_output=True, check=False)
            with self.subTest(content=content):
                self.assertIn(done.returncode, (0, 1, 2))
                self.assertTrue(done.stderr.decode().rstrip("\n").isprintable())
                if done.returncode == 0:
                    self.assert_close(self.load("x.npy"), np.linalg.inv(self.load("a.npy")))

    def test_paths_that_are_not_files(self):
        (self.dir / "folder").mkdir()
        os.mkfifo(self.dir / "pipe")
        for path, cause in (("nowhere", "No such file"), ("folder", "directory"), ("pipe", "pipe")):
            self.assert_refused(["inverse", path, "-o", "x.npy"], f"cannot read {path}:", cause)

    def test_the_line_is_printed_once_and_every_rank_exits_with_2(self):
        self.save("a.npy", GOOD[:-8])
        self.assert_refused(INVERT, "a.npy is truncated", ranks=3)
        self.assert_refused(["inverse", "--nonsense"], "--help", ranks=3)
        done = self.shoal(*INVERT, ranks=3, wrapper='"$@"; echo $?')
        self.assertEqual(done.stdout.split(), ["2"] * 3)

    def test_operands_that_do_not_fit_are_named(self):
        self.save("b.npy", np.zeros((3, 1)))
        self.assert_refused(
            ["solve", "a.npy", "b.npy", "-o", "x.npy"],
            "b.npy has shape (3, 1), but a.npy is (2, 2)",
        )
        product = ["matmul", "a.npy", "a.npy", "-o", "x.npy"]
        self.assert_refused([*product, "--beta", "1"], "--accumulate")
        self.assert_refused([*product, "--accumulate", "a.npy"], "--beta")
        self.assert_refused([*product, "--beta", "1", "--accumulate", "b.npy"], "b.npy", "(2, 2)")

    def test_vectors_are_pointed_to_their_own_command(self):
        self.save("a.npy", np.zeros((5, 2, 2)))
        for op, advice in (("solve", "solve_vector"), ("matmul", "matvec")):
            arguments = [op, "a.npy", "b.npy", "-o", "x.npy"]
            for shape in ((2,), (5, 2)):
                self.save("b.npy", np.zeros(shape))
                self.assert_refused(arguments, f"if b.npy holds vectors, use 'shoal {advice}'")
            self.save("b.npy", np.zeros(3))
            self.assertNotIn("vectors", self.shoal(*arguments, status=2).stderr)

    def test_control_characters_never_reach_the_terminal(self):
        name = b"\x1b[2J\n\x9b\xc2\x9b{}%s\xe2\x80\xae.npy"
        self.assert_refused(["inverse", name, "-o", "x.npy"], r"\x1b[2J\n", "{}%s")
        self.assert_refused([name], "not a command")
        self.assert_refused([*INVERT, "--singular", name], "--singular")
        self.assert_refused(["inverse", "größe 行列.npy", "-o", "x.npy"], "größe 行列.npy")
        self.save("a.npy", raw_npy(header((2, 2), "\x1b]0;x\x07\xff")))
        self.assert_refused(INVERT, r"\x1b]0;x")

    def test_bad_usage(self):
        product = ["matmul", "a.npy", "a.npy", "-o", "x.npy"]
        for arguments, cause in [
            ([], "the commands are inverse"),
            (["inv", "a.npy"], "'inv' is not a command"),
            (["inverse", "a.npy"], "--output is required"),
            (["solve", "a.npy", "-o", "x.npy"], "b is required"),
            ([*INVERT, "b.npy"], "b.npy"),
            ([*INVERT, "-o", "y.npy"], "takes 1 -o, but got 2"),
            ([*INVERT, "--singular", "no"], "working_precision, exact"),
            ([*INVERT, "--threads", "0"], "--threads is '0'"),
            ([*INVERT, "--instruction-set", "mmx"], "baseline"),
            *(([*INVERT, "--memory", text], "256M") for text in ("256", "0M", "1,5G", "2X", "")),
            ([*INVERT, "--memory", "10B"], "the smallest piece of this work needs"),
            *(([*INVERT, "--timeout", text], "90s") for text in ("0", "-1", "1:30", "5ms")),
            ([*product, "--status", "s.npy"], "--status"),
            *(([*product, "--alpha", text], "1+2j") for text in ("1,5", "nan", "1+2", "2jj", "")),
            (["generate", "--shape", "3x3", "-o", "x.npy"], "1000,3,3"),
            (["generate", "--shape", "5,2,3", "--condition", "10", "-o", "x.npy"], "square"),
            (["generate", "--shape", "3,3", "--condition", "0.5", "-o", "x.npy"], "at least 1"),
            (["generate", "--shape", "3,3", "--seed", "-1", "-o", "x.npy"], "--seed"),
            (["generate", "--shape", f"{2**40},{2**40}", "-o", "x.npy"], "2^56"),
            (["bench", "nothing"], "the ops are"),
            (["bench", "inverse", "--count", 2**62], "2^56"),
        ]:
            with self.subTest(arguments=arguments):
                self.assert_refused(arguments, cause)
