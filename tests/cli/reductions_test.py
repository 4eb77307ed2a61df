"""Reductions, whole and in pieces, against NumPy."""

import os

import numpy as np
from support import ON_DEVICE, ProgramTest, header, raw_npy


def norm(a, **options):
    return np.sqrt(np.sum(np.abs(a) ** 2, **options))


REDUCTIONS = {"sum": np.sum, "mean": np.mean, "min": np.min, "max": np.max, "norm": norm}


class Reductions(ProgramTest):
    def test_any_axes_in_either_order(self):
        """Each set of axes is too long for one piece in one order or the other."""
        a = 1 + self.random((301, 3, 1, 280))
        for number, axes in enumerate([None, (0,), (-1,), (1,), (2,), (0, 1), (3, 0), (1, -1)]):
            for order, (name, reduce) in zip(
                "CF", list(REDUCTIONS.items())[number % 4 :], strict=False
            ):
                with self.subTest(op=name, axes=axes, order=order):
                    keepdims = number % 2 == 0
                    options = ["--check", *(["--keepdims"] if keepdims else [])]
                    options += ["--axes", ",".join(map(str, axes))] if axes else []
                    result = self.compute(name, a.copy(order), options=options)
                    self.assert_close(result, np.asarray(reduce(a, axis=axes, keepdims=keepdims)))

    def test_every_reduction_in_pieces_keeps_numpy_s_types(self):
        values = self.rng.integers(0, 120, (300000, 2))
        for code in ("?", "i1", "u1", "i2", "u4", "f4", "c16"):
            for name, reduce in REDUCTIONS.items():
                if code == "c16" and name in ("min", "max"):
                    continue
                with self.subTest(op=name, dtype=code):
                    a = values.astype(code)
                    result = self.compute(name, a, options=["--axis", 0])
                    if result.dtype.kind in "biu":
                        self.assert_same(result, reduce(a, axis=0))
                    else:
                        dtype = reduce(a[:1] * 1.0, axis=0).dtype
                        self.assert_close(
                            result, reduce(a.astype("c16"), axis=0).real.astype(dtype)
                        )

    def test_nan_and_the_ends_of_the_range_cross_pieces(self):
        a = np.full((200000, 3), [1e300, 1e-300, 1])
        a[77777, 2] = np.nan
        for name, expected in (("norm", a[0] * 200000**0.5), ("max", a[0]), ("min", a[0])):
            result = self.compute(name, a, options=["--axis", 0], ranks=3)
            np.testing.assert_allclose(result, [*expected[:2], np.nan], rtol=1e-14)

    def test_empty_axes(self):
        self.assert_same(self.compute("sum", np.zeros((0, 3)), options=["--axis", 0]), np.zeros(3))
        self.assert_same(self.compute("sum", np.zeros((0, 3)), options=["--axis", 1]), np.zeros(0))
        self.assert_same(self.compute("mean", np.float32(3)), np.array(3, np.float32))
        self.assert_refused(["min", self.save("a.npy", np.zeros(0)), "-o", "x.npy"], "a.npy")
        self.assert_refused(["sum", "a.npy", "-o", "x.npy", "--axis", 1], "axis")

    def test_sums_have_the_same_bits_however_the_work_is_split(self):
        if ON_DEVICE:
            self.skipTest("a GPU's order of summation follows the shape")
        for shape, axes in (((2000003,), "0"), ((700, 900), "0"), ((30, 70001), "1")):
            a = self.random(shape)
            expected = self.compute("sum", a, options=["--axes", axes, "--threads", 1])
            for ranks, threads, memory in ((None, 3, "1G"), (3, 1, "800K")):
                options = ["--axes", axes, "--threads", threads, "--memory", memory]
                self.assert_same(self.compute("sum", a, options=options, ranks=ranks), expected)

    def test_a_sum_of_more_than_2_to_the_31_elements_is_stopped_and_resumed(self):
        count = 2**31 + 3
        path = self.dir / self.save("a.npy", raw_npy(header((count,), "|i1")))
        os.truncate(path, path.stat().st_size + count)
        a = np.load(path, "r+")
        a[[0, 2**30, 2**31 - 1, 2**31, -1]] = 1, 2, 4, 8, 16
        a.flush()
        self.stop("sum", "a.npy", "-o", "x.npy", memory="2M")
        summary = self.summary("sum", "a.npy", "-o", "x.npy", "--resume", ranks=2)
        self.assertTrue(summary["elements"] == count and summary["resumed_at"] > 0, summary)
        self.assert_same(self.load("x.npy"), np.array(31))
        self.assertEqual(sorted(os.listdir(self.dir)), ["a.npy", "x.npy"])
