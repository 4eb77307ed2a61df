"""Blocks of mixed sizes from files, against NumPy on each block."""

import os
import re

import numpy as np
from support import ON_DEVICE, ProgramTest

INVERT = ("inverse", "a.npy", "--sizes", "sizes.npy", "-o", "x.npy")


def packed(blocks, order="C"):
    return np.concatenate([np.ravel(block, order) for block in blocks])


class Blocks(ProgramTest):
    def mixed(self, count, dtype=np.float64):
        sizes = [0, 45, *self.rng.choice([0, 1, 2, 3, 7, 13], count), 0]
        self.save("sizes.npy", np.array(sizes, ">u2"))
        a = [self.invertible((n, n), dtype) for n in sizes]
        return a, [self.random(n, dtype) for n in sizes]

    def checked(self, op, *inputs, options=(), ranks=None):
        options = ["--sizes", "sizes.npy", "--check", *options]
        return self.compute(op, *inputs, options=options, ranks=ranks)

    def test_each_block_is_as_numpy_has_it(self):
        a, b = self.mixed(40 if ON_DEVICE else 3000, np.complex64)
        x = packed(map(np.linalg.solve, a, b))
        for order, options, ranks in (("C", [], 3), ("F", ["--column-major"], None)):
            how, given = {"options": options, "ranks": ranks}, packed(a, order)
            inverses = packed(map(np.linalg.inv, a), order)
            self.assert_close(self.checked("inverse", given, **how), inverses)
            self.assert_close(self.checked("solve_vector", given, packed(b), **how), x)
        options = ["--beta", -2, "--accumulate", self.save("old.npy", x)]
        products = self.checked("matvec", packed(a), packed(b), options=options)
        self.assert_close(products, packed(map(np.dot, a, b)) - 2 * x)
        values = packed(map(np.linalg.eigvalsh, a))
        self.assert_close(self.checked("eigvalsh", packed(a)), values)

    def test_factors_are_written_and_used(self):
        a, b = self.mixed(40)
        self.save("a.npy", packed(a))
        self.shoal("lu", *INVERT[1:], "-o", "pivots.npy", "--check")
        x = self.checked("lu_solve_vector", self.load("x.npy"), self.load("pivots.npy"), packed(b))
        self.assert_close(x, packed(map(np.linalg.solve, a, b)))
        a = [block / (2 * len(block)) for block in a]
        self.assert_close(self.checked("det", packed(a)), packed(map(np.linalg.det, a)))

    def test_integer_products_are_exact_or_refused(self):
        self.save("sizes.npy", [1, 2])
        a, x = np.int16([3, 1, 2, 3, 4]), np.int16([5, 1, -1])
        self.assert_same(self.checked("matvec", a, x), np.int16([15, -1, -1]))
        names = self.save("a.npy", np.int64(a) << 40), self.save("b.npy", np.int64(x) << 20)
        self.assert_refused(["matvec", *names, *INVERT[2:]], "2^53")

    def test_failures_are_numbered_among_all_blocks(self):
        a, _ = self.mixed(60)
        first, *_, last = (i for i, block in enumerate(a) if len(block) == 3)
        a[first], a[last] = np.ones((3, 3)), np.full((3, 3), np.inf)
        self.save("a.npy", packed(a))
        done = self.shoal(*INVERT, "--status", "s.npy", ranks=2, status=1)
        self.assertIn(f"2 of 63 matrices failed: {first} (singular), {last} (non-", done.stderr)
        expected = np.zeros(63, np.int32)
        expected[[first, last]] = 1, 3
        self.assert_same(self.load("s.npy"), expected)
        failed = packed(np.full(block.shape, code > 0) for block, code in zip(a, expected))
        self.assert_same(np.isnan(self.load("x.npy")), failed)

    def test_ranks_memory_and_a_stop_change_no_byte(self):
        if ON_DEVICE:
            self.skipTest("only CPUs promise equal bits")
        sizes = self.rng.integers(1, 12, 100_000)
        self.save("sizes.npy", sizes)
        self.save("a.npy", self.random(sizes @ sizes))
        self.shoal(*INVERT)
        files = self.contents()
        os.remove(self.dir / "x.npy")
        refusal = self.shoal(*INVERT, "--memory", "10K", "--threads", 1, status=2).stderr
        self.stop(*INVERT, ranks=2, memory=re.search(r"needs (\d+K)$", refusal)[1])
        self.assert_refused([*INVERT, "--resume", "--column-major"], "--column-major was not given")
        summary = self.summary(*INVERT, "--resume", "--threads", 2, ranks=3)
        self.assertGreater(summary["resumed_at"], 0)
        self.assertEqual(self.contents(), files)

    def test_no_blocks_give_empty_files(self):
        for sizes in ([], [0, 0]):
            self.save("sizes.npy", np.array(sizes, int))
            self.assert_same(self.checked("det", np.zeros(0)), np.ones(len(sizes)))

    def test_what_does_not_fit_is_refused(self):
        self.save("a.npy", np.ones(5))
        for sizes, words in [
            ([2, 2], "a.npy has shape (5,), but the blocks of sizes.npy need shape (8,)"),
            ([2, -1], "block 1 has size -1 in sizes.npy"),
            ([1, 2**40], "too many elements"),
            ([2.0, 1.0], "needs integers along one axis"),
            ([[2, 1]], "needs integers along one axis"),
        ]:
            self.save("sizes.npy", np.array(sizes))
            self.assert_refused(INVERT, words)
        self.save("sizes.npy", np.array([2, 1]))
        self.assert_refused([*INVERT, "--status", "sizes.npy"], "is an input")
        self.assert_refused(["qr", *INVERT[1:], "-o", "r.npy", "--mode", "r"], "these options")
        self.assert_refused(["add", "a.npy", *INVERT[1:]], "--sizes")
        self.assert_refused([*INVERT[:2], *INVERT[4:], "--column-major"], "requires --sizes")
