"""Each op's command, against NumPy."""

import numpy as np
from support import ProgramTest, header, raw_npy

FLOATING = (np.float32, np.float64, np.complex64, np.complex128)


class Ops(ProgramTest):
    def test_every_op_in_every_dtype(self):
        for dtype in FLOATING:
            with self.subTest(dtype=dtype):
                a = self.invertible((2, 37, 5, 5), dtype)
                b = self.random((2, 37, 5, 3), dtype)
                v = b[..., :1]
                self.assert_close(self.compute("inverse", a), np.linalg.inv(a))
                self.assert_close(self.compute("solve", a, b), np.linalg.solve(a, b))
                self.assert_close(self.compute("matmul", a, b), a @ b)
                self.assert_close(self.compute("matvec", a, v[..., 0]), (a @ v)[..., 0])
                self.assert_close(
                    self.compute("solve_vector", a, v[..., 0]), np.linalg.solve(a, v)[..., 0]
                )

    def test_a_single_matrix(self):
        for n in (1, 3, 300):
            a = self.invertible((n, n))
            self.assert_close(self.compute("inverse", a), np.linalg.inv(a))

    def test_batches_broadcast_across_chunks_in_either_order(self):
        for left, right in [
            ((), (9000,)),
            ((1,), (9000,)),
            ((90, 1), (1, 110)),
            ((3, 3001), (3001,)),
            ((3001, 3), (3001, 1)),
            ((7, 1, 41), (33, 1)),
        ]:
            for order_a, order_b in ("CC", "FC", "FF"):
                with self.subTest(left=left, right=right, orders=order_a + order_b):
                    a = self.random((*left, 4, 3)).copy(order_a)
                    b = self.random((*right, 3, 5)).copy(order_b)
                    self.assert_close(self.compute("matmul", a, b), a @ b)

    def test_fortran_order_chunks_that_outgrow_the_cache(self):
        for batch in ((1501,), (1, 37, 41), (500, 3)):
            with self.subTest(batch=batch):
                a, b = self.invertible((*batch, 24, 24)), self.random((batch[-1], 24, 2))
                expected = np.linalg.solve(a, b.reshape((1,) * (len(batch) - 1) + b.shape))
                a.reshape(-1, 24, 24)[1499] = 0
                expected.reshape(-1, 24, 2)[1499] = np.nan
                names = self.save("a.npy", np.asfortranarray(a)), self.save("b.npy", b)
                done = self.shoal("solve", *names, "-o", "x.npy", "--status", "s.npy", status=1)
                self.assertIn("failed: 1499 (singular).", done.stderr)
                self.assertEqual(list(np.flatnonzero(self.load("s.npy"))), [1499])
                self.assert_close(np.nan_to_num(self.load("x.npy")), np.nan_to_num(expected))

    def test_a_two_dimensional_right_side_is_one_matrix(self):
        a, b = np.array([np.eye(2), 2 * np.eye(2)]), np.array([[2.0, 4], [6, 8]])
        self.assert_same(self.compute("solve", a, b), np.array([b, b / 2]))

    def test_convolution_with_and_without_a_bias(self):
        x, w, bias = self.random((41, 4, 9, 11)), self.random((6, 2, 3, 2)), self.random(6)
        padded = np.pad(x, [(0, 0), (0, 0), (1, 0), (2, 1)]).reshape(41, 2, 2, 10, 14)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (3, 4))
        taps = windows[:, :, :, ::2, :, :, ::2]
        y = np.einsum("ngchwij,gfcij->ngfhw", taps, w.reshape(2, 3, 2, 3, 2)).reshape(41, 6, 4, 12)
        options = ["--stride", "2,1", "--pad", "1,2,0,1", "--dilation", "1,2", "--groups", 2]
        options += ["--check", "--memory", "4M"]
        self.assert_close(self.compute("conv", np.asfortranarray(x), w, options=options), y)
        result = self.compute("conv", x, w, bias, options=[*options, "--relu"], ranks=3)
        self.assert_close(result, np.maximum(y + bias[:, None, None], 0))
        self.assert_refused(["conv", "in0.npy", "in1.npy", "-o", "y.npy"], "in0.npy", "in1.npy")

    def test_empty_arrays(self):
        for shape in ((0, 3, 3), (4, 0, 0), (2, 0, 3, 3)):
            self.assert_same(self.compute("inverse", np.zeros(shape)), np.zeros(shape))
        product = self.compute("matmul", np.zeros((2, 1, 0)), np.zeros((2, 0, 3)))
        self.assert_same(product, np.zeros((2, 1, 3)))
        self.compute("inverse", np.zeros((4, 0, 0)), options=["--status", "s.npy"])
        self.assert_same(self.load("s.npy"), np.zeros(4, np.int32))
        endless = (10**15, 0, 0)
        self.assertEqual(self.compute("inverse", raw_npy(header(endless))).shape, endless)

    def test_transforms_and_scalars(self):
        a, b = self.random((6, 4, 3), complex), self.random((6, 2, 4), complex)
        options = ["--transform-a", "adjoint", "--transform-b", "transpose"]
        product = a.conj().swapaxes(1, 2) @ b.swapaxes(1, 2)
        for text in ("-2", "1e-3", "2j", "-1.5e+1-2e-1j", "(1+2j)"):
            result = self.compute("matmul", a, b, options=[*options, "--alpha", text])
            self.assert_close(result, complex(text) * product)

    def test_beta_scales_the_accumulated_file(self):
        a, b = self.random((9000, 3, 3)), self.random((3, 3))
        c = np.asfortranarray(self.random((9000, 3, 3)))
        self.save("out.npy", c)
        result = self.compute("matmul", a, b, options=["--beta", "-2", "--accumulate", "out.npy"])
        self.assert_close(result, a @ b - 2 * c)

    def test_failed_matrices_are_named_and_spoil_nothing(self):
        a = self.invertible((2, 20000, 3, 3))
        expected = np.linalg.inv(a)
        a[0, 7] = np.arange(1, 10).reshape(3, 3)
        a[1, 19999, 0, 0] = np.inf
        codes = np.zeros((2, 20000), np.int32)
        codes[0, 7], codes[1, 19999] = 1, 3
        self.save("a.npy", np.asfortranarray(a))
        for ranks, options in (
            (None, []),
            (None, ["--status", "s.npy"]),
            (3, ["--status", "s.npy"]),
        ):
            done = self.shoal("inverse", "a.npy", "-o", "x.npy", *options, ranks=ranks, status=1)
            named = "2 of 40000 matrices failed: 7 (singular), 39999 (non-finite)"
            self.assertEqual(done.stderr.count(named), 1, done.stderr)
            self.assertIn("--singular exact", done.stderr)
            x = self.load("x.npy")
            self.assertTrue(np.isnan(x[codes != 0]).all())
            self.assert_close(x[codes == 0], expected[codes == 0])
            if options:
                self.assert_same(self.load("s.npy"), codes)

    def test_a_system_with_no_right_hand_side_can_still_be_singular(self):
        self.save("a.npy", np.array([np.eye(2), np.ones((2, 2))]))
        for shape in ((2, 0), (10**15, 1, 2, 0)):
            self.save("b.npy", raw_npy(header(shape)))
            done = self.shoal("solve", "a.npy", "b.npy", "-o", "x.npy", status=1)
            self.assertIn("failed: 1 (singular)", done.stderr)

    def test_singular_exact_accepts_a_nearly_singular_matrix(self):
        a = np.array([[1, 1], [1, 1 + 2.0**-52]])
        self.shoal("inverse", self.save("a.npy", a), "-o", "x.npy", "--status", "s.npy", status=1)
        self.assert_same(self.load("s.npy"), np.array(1, np.int32))
        result = self.compute("inverse", a, options=["--singular", "exact"])
        self.assert_close(result, np.linalg.inv(a))
