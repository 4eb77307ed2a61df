"""Promotion, and products of integers."""

import itertools

import numpy as np
from support import ProgramTest

CODES = ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16")


def without_half(array):
    return array.astype(np.float32) if array.dtype == np.float16 else array


class Dtypes(ProgramTest):
    def test_every_pair_is_promoted_as_numpy_does(self):
        a, b = np.array([[1, 1], [0, 2]]), np.array([[3, 0], [5, 4]])
        for first, second in itertools.product(CODES, repeat=2):
            with self.subTest(first=first, second=second):
                x, y = a.astype(first), b.astype(second)
                self.assert_same(self.compute("matmul", x, y), without_half(x @ y))
                expected = np.linalg.solve(without_half(x), without_half(y))
                self.assert_close(self.compute("solve", x, y), expected)

    def test_every_value_of_every_type_is_read_in_both_byte_orders(self):
        for code, order in itertools.product(CODES, "<>"):
            dtype = np.dtype(code).newbyteorder(order)
            if dtype.kind in "iu":
                limits = np.iinfo(dtype)
                values = np.array([limits.min, limits.max, 0, 1, 100], dtype)
            elif code == "f2":
                values = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(dtype)
            else:
                values = self.random(50, dtype)
            wide = np.complex128 if dtype.kind == "c" else np.float64
            with self.subTest(dtype=dtype), np.errstate(invalid="ignore"):
                options = ["--dtype", np.dtype(wide).name]
                result = self.compute("matmul", values.reshape(-1, 1, 1), [[1]], options=options)
                self.assert_same(result.ravel(), values.astype(wide))

    def test_integer_products_are_exact_up_to_the_limit(self):
        a = self.rng.integers(-(2**25), 2**25, (5000, 4, 4))
        self.assert_same(self.compute("matmul", a, a[0]), a @ a[0])
        self.assert_same(self.compute("matvec", [[2**53 - 1]], [-1]), np.array([1 - 2**53]))
        edge = np.array([[-128], [127]], np.int8)
        self.assert_same(self.compute("matmul", edge, np.ones((1, 1), np.int8)), edge)

    def test_an_integer_product_is_never_rounded_or_wrapped(self):
        arguments = ["matmul", "a.npy", "b.npy", "-o", "c.npy"]
        # The second cancels to 1, which float64 would lose.
        for a, b in (([[2**53 + 1]], [[1]]), ([[2**53, 1, -(2**53)]], [[1], [1], [1]])):
            self.save("a.npy", a)
            self.save("b.npy", b)
            self.assert_refused(arguments, "a.npy and b.npy", "2^53", "--dtype float64")
        self.save("a.npy", np.array([[16]], np.uint8))
        self.save("b.npy", np.array([[16]], np.uint8))
        self.assert_refused(arguments, "overflows uint8")
        self.shoal(*arguments, "--dtype", "float64")
        self.assert_same(self.load("c.npy"), np.array([[256.0]]))

    def test_scalars_change_the_kind_but_not_the_precision(self):
        a = np.array([[1, 2], [3, 4]], np.int16)
        self.assert_same(self.compute("matmul", a, a, options=["--alpha", "0.5"]), 0.5 * (a @ a))
        a = a.astype(np.float32)
        self.assert_same(self.compute("matmul", a, a, options=["--alpha", "2j"]), 2j * (a @ a))

    def test_narrowing_never_turns_a_value_into_infinity(self):
        for value, dtype in ((-1e39, "float32"), (1e39, "complex64"), (1e39j, "complex64")):
            self.save("a.npy", np.array([[1, 0], [0, value]]))
            arguments = ["matmul", "a.npy", "a.npy", "-o", "c.npy", "--dtype", dtype]
            self.assert_refused(arguments, f"a.npy holds a value that is too large for {dtype}")
        a = np.array([3.4e38, -np.inf, np.nan, 1e-300]).reshape(-1, 1, 1)
        result = self.compute("matmul", a, [[1]], options=["--dtype", "float32"])
        self.assert_same(result, a.astype(np.float32))

    def test_imaginary_parts_are_never_dropped(self):
        self.save("a.npy", np.eye(2, dtype=complex))
        self.assert_refused(
            ["inverse", "a.npy", "-o", "x.npy", "--dtype", "float64"], "a.npy", "imaginary"
        )
