"""The factorisations from files. --check judges each by its equation, under every option."""

import numpy as np
from support import ProgramTest


class Solvers(ProgramTest):
    def checked(self, op, *inputs, outputs=1, options=(), status=0):
        names = [self.save(f"in{i}.npy", content) for i, content in enumerate(inputs)]
        files = [f"out{i}.npy" for i in range(outputs)]
        words = [word for name in files for word in ("-o", name)]
        summary = self.summary(op, *names, *words, *options, "--check", status=status)
        self.assertTrue(0 < summary["worst_residual"] < 30, (op, options, summary))
        return [self.load(name) for name in files]

    def test_lu_and_solves_with_pivots_of_any_integer_type(self):
        a, b = self.random((900, 5, 5), complex), self.random((5, 2), complex)
        options = ["--alpha", "2j", "--beta", "-0.5"]
        factors, pivots = self.checked("lu", np.asfortranarray(a), outputs=2, options=options)
        m = 2j * np.eye(5) - 0.5 * a
        t = m.swapaxes(1, 2)
        for name, matrix in dict(none=m, transpose=t, conjugate=m.conj(), adjoint=t.conj()).items():
            options = ["--transform", name]
            (x,) = self.checked("lu_solve", factors, np.int64(pivots), b, options=options)
            self.assert_close(x, np.linalg.solve(matrix, b[None]))

    def test_cholesky_reads_one_triangle(self):
        root, b = self.invertible((90, 4, 4), np.complex64), self.random(4, np.complex64)
        a = root @ root.conj().swapaxes(1, 2)
        for options, unread in (([], np.tri(4) == 0), (["--upper"], np.tri(4).T == 0)):
            stored = np.where(unread, np.complex64(np.nan), a)
            (factor,) = self.checked("cholesky", stored, options=options)
            (x,) = self.checked("cholesky_solve_vector", factor, b, options=options)
            (inverse,) = self.checked("definite_inverse", stored, options=options)
            self.assert_close(inverse, np.linalg.inv(a))
            self.assert_close(x, inverse @ b)

    def test_determinants_of_singular_and_extreme_matrices(self):
        a = self.random((50, 3, 3)) * np.logspace(-150, 100, 50)[:, None, None]
        a[7], a[8] = np.arange(9).reshape(3, 3), 0
        self.checked("det", a)
        self.checked("cond", a)
        sign, log = self.checked("slogdet", a, outputs=2)
        self.assert_same(sign[8:], np.linalg.slogdet(a)[0][8:])
        np.testing.assert_allclose(log[8:], np.linalg.slogdet(a)[1][8:], rtol=1e-12)

    def test_decompositions_of_any_shape_rank_and_scale(self):
        scales = np.logspace(-30, 30, 20)[:, None, None]
        for rows, columns, dtype in ((5, 3, np.float32), (3, 6, np.complex128)):
            a = (self.random((20, rows, columns), dtype) * scales).astype(dtype)
            a[3], a[4, 1] = 0, a[4, 0]
            for mode in ("reduced", "complete", "r"):
                self.checked("qr", a, outputs=2, options=["--mode", mode])
            for full in ("false", "true"):
                self.checked("svd", a, outputs=3, options=["--full-matrices", full])
            (values,) = self.checked("svdvals", a)
            self.assert_close(values[9], np.linalg.svd(a[9], compute_uv=False))
            for options in ([], ["--rcond", 0.3]):
                self.checked("lstsq", a, self.random((rows, 2), dtype), outputs=4, options=options)
            for options in ([], ["--upper"]):
                self.checked("eigh", a[:, :3, :3], outputs=2, options=options)
                self.checked("eigvalsh", a[:, :3, :3], options=options)

    def test_outputs_of_one_size_cannot_change_places_on_resuming(self):
        names = self.save("a.npy", self.random((100000, 2, 2))), self.save("b.npy", np.ones(2))
        arguments = ["lstsq_vector", *names, "-o", "x.npy", "-o", "r.npy"]
        self.stop(*arguments, "-o", "rank.npy", "-o", "s.npy", "--status", "status.npy")
        swapped = ["-o", "status.npy", "-o", "s.npy", "--status", "rank.npy", "--resume"]
        self.assert_refused([*arguments, *swapped], "another run or output")
