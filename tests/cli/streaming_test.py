"""Chunks under --memory, progress, the summary and --check."""

import os
import pty
import re
import signal

import numpy as np
from support import SLOWLY, ProgramTest

INVERT = ("inverse", "a.npy", "-o", "x.npy")


def residual_ratios(left, right, target):
    def norm(matrices):
        return np.abs(matrices).sum(axis=-2).max(axis=-1)

    wide = left.astype(np.complex128)
    scale = left.shape[-1] * np.finfo(left.dtype).eps * norm(wide) * norm(right)
    return norm(wide @ right - target) / scale


class Streaming(ProgramTest):
    def test_memory_does_not_change_the_result(self):
        a, b = self.invertible((3, 701, 6, 6)), self.random((701, 6, 2), np.float32)
        expected = self.compute("solve", np.asfortranarray(a), b)
        for memory, threads in (("32K", 1), ("100 kB", 3), ("1.5MiB", 2), ("1t", 2)):
            options = ["--memory", memory, "--threads", threads]
            self.assert_same(
                self.compute("solve", np.asfortranarray(a), b, options=options), expected
            )

    def test_a_product_that_does_not_fit_is_cut_into_rows_and_columns(self):
        a, b, c = self.random((2, 40, 301)), self.random((203, 40)), self.random((2, 301, 203))
        options = ["--transform-a", "transpose", "--transform-b", "transpose", "--memory", "200K"]
        options += ["--beta", 2, "--accumulate", self.save("c.npy", c)]
        for ranks in (None, 3):
            result = self.compute("matmul", a, np.asfortranarray(b), options=options, ranks=ranks)
            self.assert_close(result, a.swapaxes(1, 2) @ b.T + 2 * c)

    def test_a_matrix_that_does_not_fit_is_refused_with_its_need(self):
        self.save("a.npy", self.invertible((3, 100, 100)))
        done = self.shoal(*INVERT, "--memory", "100K", status=2)
        self.shoal(*INVERT, "--memory", re.search(r"needs (\d+K)$", done.stderr)[1])

    def test_the_summary_as_text_as_json_and_not_at_all(self):
        a = self.invertible((2, 3000, 3, 3))
        a[1, 5] = 0
        self.save("a.npy", a)
        text = self.shoal(*INVERT, ranks=2, status=1).stdout
        self.assertRegex(text, r"\Ainverse: 6000 matrices, 1 failed\non: 2 ranks of ")
        self.assertRegex(
            text, r"\ntime: [\d.]+ s \(IO [\d.]+, exchange [\d.]+, compute [\d.]+\)\n\Z"
        )
        summary = self.summary(*INVERT, "--quiet", ranks=2, status=1)
        self.assertEqual((summary["matrices"], summary["failures"], summary["ranks"]), (6000, 1, 2))
        self.assertEqual(summary["first_failures"], [{"index": 3005, "status": "singular"}])
        parts = [summary["seconds"][part] for part in ("io", "exchange", "compute")]
        self.assertTrue(min(parts) > 0 and summary["complete"], summary)
        self.assertNotIn("worst_residual", summary)
        done = self.shoal(*INVERT, "-q", status=1)
        self.assertEqual((done.stdout, len(done.stderr.splitlines())), ("", 1))

    def test_check_gives_the_residual_that_numpy_finds(self):
        for dtype in (np.float32, np.complex64):
            a, b = self.invertible((900, 5, 5), dtype), self.random((2, 1, 5, 3), dtype)
            a[17] = 0
            self.save("a.npy", np.asfortranarray(a))
            self.save("b.npy", b)
            for arguments, equation, status in [
                (INVERT, lambda x, a=a: (x, a, np.eye(5)), 1),
                (("solve", "a.npy", "b.npy", "-o", "x.npy"), lambda x, a=a, b=b: (a, x, b), 1),
                (("matmul", "a.npy", "b.npy", "-o", "x.npy"), lambda x, a=a, b=b: (a, b, x), 0),
            ]:
                summary = self.summary(*arguments, "--check", "--memory", "300K", status=status)
                with np.errstate(invalid="ignore"):
                    expected = np.nanmax(residual_ratios(*equation(self.load("x.npy"))))
                self.assertAlmostEqual(summary["worst_residual"], expected, delta=1e-4)

    def test_check_passes_good_results_at_the_ends_of_the_range(self):
        self.save("b.npy", self.random((4, 4)) * np.array([1e-300, 1, 1e4]).reshape(3, 1, 1, 1))
        self.save("a.npy", self.invertible((4, 4)) * np.array([1e-300, 1e300]).reshape(2, 1, 1))
        for op in ("solve", "matmul"):
            self.shoal(op, "a.npy", "b.npy", "-o", "x.npy", "--check")
        self.shoal("matmul", "a.npy", "b.npy", "-o", "x.npy", "--check", "--alpha", "-2j")

    def test_check_fails_a_solve_that_pivot_growth_has_ruined(self):
        a = np.eye(70) - np.tri(70, k=-1)
        a[:, -1] = 1
        names = self.save("a.npy", a), self.save("b.npy", self.random(70))
        arguments = ["solve_vector", *names, "-o", "x.npy", "--singular", "exact", "--check"]
        self.assertIn("residual is", self.shoal(*arguments, status=1).stderr)

    def test_a_terminal_gets_a_bar_that_is_wiped_at_the_end(self):
        self.save("a.npy", self.invertible((100000, 4, 4)))
        for options, has_bar in ((["--quiet"], False), (["--resume"], True)):
            ours, theirs = pty.openpty()
            with open(ours, "rb", buffering=0) as terminal:
                with self.running(*INVERT, *SLOWLY, *options, stderr=theirs) as process:
                    process.terminate()
                    shown = b""
                    while b"carries on" not in shown:
                        shown += terminal.read(65536)
                os.close(theirs)
            bar = (
                rb"\[[#.]{20}\] \d+% after 0:\d\d:\d\d, [\d:]+ left: inverse[^\r]*\r\x1b\[Kshoal: "
            )
            self.assertEqual(bool(re.search(bar, shown)), has_bar, shown)

    def test_a_log_gets_plain_lines(self):
        with self.running(
            *self.slow_job("x.npy"), until=lambda: self.has_begun("x.npy")
        ) as process:
            line = process.stderr.readline()
            process.send_signal(signal.SIGINT)
        self.assertRegex(line, r"\Ashoal: matvec on .*: \d+% after 0:\d\d:\d\d, [\d:]+ left\n\Z")
