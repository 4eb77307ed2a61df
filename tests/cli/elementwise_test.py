"""Elementwise ops and conversions, against NumPy."""

import itertools

import numpy as np
from support import ProgramTest

WHOLE = ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")


class Elementwise(ProgramTest):
    def whole(self, shape, code):
        """Up to the ends of the type's range, or of int64's."""
        if code == "?":
            return self.rng.integers(0, 2, shape).astype(bool)
        limits = np.iinfo(code)
        return self.rng.integers(limits.min, min(limits.max, 2**63 - 1), shape, code, endpoint=True)

    def test_every_op_that_numpy_has(self):
        names = self.shoal("info").stdout.splitlines()[1].removeprefix("ops: ").split(", ")
        renamed = {"pow": "power", "atan2": "arctan2"}
        ufuncs = {name: getattr(np, renamed.get(name, name), None) for name in names}
        ufuncs = {k: f for k, f in ufuncs.items() if isinstance(f, np.ufunc) and not f.signature}
        self.assertGreater(len(ufuncs), 20)
        a, b = self.rng.integers(-300, 300, (7, 1, 5), "i2"), self.rng.integers(1, 9, (6, 5), "u1")
        for name, ufunc in ufuncs.items():
            with self.subTest(op=name):
                result = self.compute(name, a, b, options=["--check"])
                if result.dtype.kind == "f":
                    self.assert_close(result, ufunc(a, b, dtype=np.float64))
                else:
                    self.assert_same(result, ufunc(a, b))

    def test_types_are_promoted_and_integers_wrap_as_in_numpy(self):
        for first, second in itertools.combinations_with_replacement(WHOLE, 2):
            with self.subTest(first=first, second=second):
                a, b = self.whole(50, first), self.whole(50, second)
                self.assert_same(self.compute("multiply", a, b), a * b)
        for first, second in (("i2", "f4"), ("i4", "f4"), ("u1", "c8"), ("?", "f8")):
            a, b = self.whole(50, first), self.random(50, second)
            self.assert_same(self.compute("add", a, b), a + b)

    def test_a_type_that_is_asked_for_is_written(self):
        a = self.whole(50, "u2")
        for dtype in ("int32", "int64", "float32", "int8"):
            self.assert_same(
                self.compute("cast", a, options=["--out-dtype", dtype]), a.astype(dtype)
            )
        self.assert_same(self.compute("cast", a), a)
        self.assert_same(
            self.compute("add", a, a, options=["--dtype", "int32"]), 2 * a.astype("i4")
        )
        options = ["--out-dtype", "int32"]
        self.assert_same(self.compute("less", a, a[::-1], options=options), np.int32(a < a[::-1]))

    def test_values_that_would_be_lost_are_refused(self):
        arguments = ["add", "a.npy", "a.npy", "-o", "x.npy"]
        for values, options, cause in [
            (np.array([2**63], "u8"), [], "too large for int64"),
            (np.array([300]), ["--dtype", "int8"], "too large for int8"),
            (np.array([2], "u1"), ["--dtype", "bool"], "too large for bool"),
            (np.array([0.5]), ["--dtype", "int32"], "drop its fractions"),
        ]:
            self.save("a.npy", values)
            self.assert_refused([*arguments, *options], "a.npy", cause)
        self.assert_refused(["bitwise_or", *arguments[1:]], "a.npy is float64")

    def test_relu_is_refused_where_it_would_come_before_the_wrap(self):
        for code, cause in ("i2", "cast the operands to int32"), ("u4", "never negative"):
            self.save("a.npy", np.array([30000], code))
            self.assert_refused(["add", "a.npy", "a.npy", "--relu", "-o", "x.npy"], cause)

    def test_broadcasting_across_chunks_and_ranks(self):
        for left, right, ranks in [
            ((), (), 3),
            ((300, 1), (1, 401), 3),
            ((3, 20011), (), None),
            ((20011, 3), (3,), None),
            ((2, 1, 3, 1, 2, 1, 5, 97), (4, 1, 3, 1, 2, 1, 1), None),
            ((0, 3), (1, 3), None),
        ]:
            for order in "CF":
                a, b = np.array(self.random(left), order=order), self.random(right)
                result = self.compute("subtract", a, b, options=["--memory", "100K"], ranks=ranks)
                self.assert_same(result, np.asarray(a - b))
                if a.shape == result.shape:
                    self.assertEqual(np.isfortran(result), np.isfortran(a))

    def test_a_bias_along_any_axis(self):
        a, b = self.random((50, 7, 300)), self.random(7)
        result = self.compute("bias_add", a, b, options=["--axis", 1, "--relu", "--memory", "200K"])
        self.assert_same(result, np.maximum(a + b[:, None], 0))

    def test_quantised_operands_keep_their_types(self):
        options = ["--scale", 1, "--out-dtype", "int8"]
        result = self.compute("quantize", [0.5, 1.5, 2.5, -0.5, -2.5, 2.0**32], options=options)
        self.assert_same(result, np.int8([0, 2, 2, 0, -2, 127]))
        options = ["--a-scale", 0.5, "--b-scale", 2, "--b-zero-point", 2, "--out-scale", 1]
        result = self.compute("subtract", np.int8([10, 20]), np.uint8([4]), options=options)
        self.assert_same(result, np.int8([1, 6]))
