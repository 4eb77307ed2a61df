"""The same bytes however the work is split."""

import numpy as np
from support import ProgramTest

SPLITS = ((None, 2), (1, 1), (2, 2), (3, 1), (7, 1))


class Ranks(ProgramTest):
    def same_bytes(self, *arguments, splits=SPLITS, status=0):
        self.shoal(*arguments, "-o", "out.npy", "--threads", 1, status=status)
        expected = self.contents()
        for ranks, threads in splits:
            with self.subTest(arguments=arguments, ranks=ranks, threads=threads):
                (self.dir / "out.npy").unlink()
                self.shoal(
                    *arguments, "-o", "out.npy", "--threads", threads, ranks=ranks, status=status
                )
                self.assertEqual(self.contents(), expected)
        return self.load("out.npy")

    def test_inverse_up_to_128(self):
        for n, count, dtype in [
            (3, 20011, np.float32),
            (8, 3001, np.float64),
            (17, 301, np.complex64),
            (54, 45, np.complex128),
            (128, 19, np.float64),
        ]:
            a = self.invertible((count, n, n), dtype)
            self.assert_close(self.same_bytes("inverse", self.save("a.npy", a)), np.linalg.inv(a))

    def test_solve_and_matmul_up_to_128(self):
        for n, count in ((5, 7001), (128, 19)):
            a, b = self.invertible((count, n, n)), self.random((count, n, n))
            names = self.save("a.npy", a), self.save("b.npy", b)
            self.assert_close(self.same_bytes("solve", *names), np.linalg.solve(a, b))
            self.assert_close(self.same_bytes("matmul", *names), a @ b)

    def test_fortran_order_a_short_first_axis_and_broadcasting(self):
        a, v = self.invertible((2, 1, 501, 6, 6)), self.random((5, 1, 6))
        names = self.save("a.npy", np.asfortranarray(a)), self.save("v.npy", v)
        expected = np.linalg.solve(a, v[None, ..., None])[..., 0]
        self.assert_close(self.same_bytes("solve_vector", *names, "--status", "s.npy"), expected)
        self.assert_close(self.same_bytes("matvec", *names), (a @ v[..., None])[..., 0])

    def test_fewer_matrices_than_ranks(self):
        for shape in ((2, 4, 4), (4, 4), (0, 4, 4)):
            a = self.invertible(shape)
            result = self.same_bytes("inverse", self.save("a.npy", a), splits=[(3, 1)])
            self.assert_close(result, np.linalg.inv(a))

    def test_failed_matrices(self):
        a = self.invertible((500, 7, 7))
        a[::9, 2] = a[::9, 3]
        self.save("a.npy", a)
        x = self.same_bytes("inverse", "a.npy", splits=[(3, 2)], status=1)
        self.assert_same(np.isnan(x).all(axis=(1, 2)), np.arange(500) % 9 == 0)

    def test_generate(self):
        self.same_bytes("generate", "--shape", "3,1001,5,5", "--condition", "100", "--seed", "7")
        self.same_bytes("generate", "--shape", "70001,3", "--dtype", "complex64", splits=[(3, 2)])
