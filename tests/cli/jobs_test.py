"""shoal run."""

from itertools import product
from pathlib import Path

import numpy as np
from support import ProgramTest, job, messages

EXAMPLE = (Path(__file__).parents[2] / "examples/job/least_squares.toml").read_text()


# A step that needs all of every axis of a, so that the job cannot run in chunks.
WHOLE = ("sum", ["a"], "unused")


class Jobs(ProgramTest):
    def run_job(self, text, **options):
        return self.shoal("run", self.save("job.toml", text), "--quiet", **options)

    def test_the_example_fits_on_any_number_of_ranks(self):
        a, b = self.random((7, 12, 3)), self.random((7, 12))
        self.save("a.npy", np.asfortranarray(a))
        self.save("b.npy", b)
        x = (np.linalg.pinv(a) @ b[..., None])[..., 0]
        for ranks in None, 3, 8:  # The last has too few systems to go round, and is held whole.
            self.run_job(EXAMPLE.encode(), ranks=ranks)
            self.assert_close(self.load("x.npy"), x)
            misfit = np.linalg.norm(b - (a @ x[..., None])[..., 0], axis=-1)
            self.assert_close(self.load("misfit.npy"), misfit)
            self.assert_same(self.load("status.npy"), np.zeros(7, np.int32))
            self.assert_same(self.load("b.npy"), b)

    def test_files_as_people_save_them(self):
        folder = self.dir / "mes données"
        folder.mkdir()
        a = self.invertible((5, 3, 3))
        np.save(folder / "entrée 1.npy", a)
        text = job(("inverse", ["a"], "x")).replace(b"a.npy", "entrée 1.npy".encode())
        (folder / "tâche.toml").write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n").rstrip())
        done = self.shoal("run", "mes données/tâche.toml", ranks=2)
        self.assertIn("mes données/tâche.toml: 1 step\non: 2 ranks", done.stdout)
        self.assert_close(np.load(folder / "x.npy"), np.linalg.inv(a))

    def test_dtypes_are_promoted_and_names_reused(self):
        a, b = self.rng.integers(-9, 9, (6, 4), np.int16), self.random(4, np.float32)
        self.save("a.npy", a.astype(">i2"))
        self.save("b.npy", b)
        steps = [
            ("multiply", ["a", 3], "a"),
            ("multiply", ["b", 0.5], "h"),
            ("subtract", ["a", "h"], "x"),
            ("mean", ["x"], "m", "axis = [0]"),
            ("subtract", ["x", "m"], "x"),
            ("matmul", ["x", "x"], "c", 'transform_a = "transpose"', 'alpha = "0.5"'),
        ]
        self.run_job(job(*steps, inputs="ab", outputs="ahc"), ranks=3)
        self.assert_same(self.load("a.npy"), 3 * a)
        self.assert_same(self.load("h.npy"), b / 2)
        self.assert_close(self.load("c.npy"), np.float32(0.5 * 6 * np.cov(3.0 * a.T, bias=True)))

    def test_numbers_and_narrow_files_promote_as_in_numpy(self):
        a, b, c = np.array([True, False]), np.array([3, 4], np.int16), self.random(2, np.float32)
        for name, values in zip("abc", (a, b, c)):
            self.save(f"{name}.npy", values)
        steps = ("add", ["a", 1], "x"), ("add", ["b", "c"], "y"), ("add", [2**53, 1], "z")
        self.run_job(job(*steps, inputs="abc", outputs="xyz"))
        self.assert_same(self.load("x.npy"), np.array([2, 1]))
        self.assert_same(self.load("y.npy"), b + c)
        self.assert_same(self.load("z.npy"), np.array(2**53 + 1))

    def test_integers_keep_their_types_and_wrap_between_steps(self):
        steps = [
            ("multiply", ["a", 999], "x"),
            ("floor_divide", ["x", 7], "y"),
            ("sum", ["x"], "s", "axis = 0"),
            ("cast", ["x"], "f", 'out_dtype = "float64"'),
        ]
        text = job(*steps, outputs="axysf").replace(b'outputs = {a = "a', b'outputs = {a = "b')
        for code, shape in product(
            ("i2", "u2", "u4", "u8"), (50, (50, 3))
        ):  # Whole, and in chunks.
            a = self.rng.integers(0, min(np.iinfo(code).max, 2**40), shape, code)
            self.save("a.npy", a)
            self.run_job(text, ranks=2 if code == "i2" else None)
            x = a * np.array([999], code)
            expected = a, x, x // np.array([7], code), np.array(x.sum(0)), np.float64(x)
            for name, values in zip("bxysf", expected):
                self.assert_same(self.load(f"{name}.npy"), values)
        self.save("a.npy", np.array([2**63 // 998], "u8"))
        self.assert_refused(["run", "job.toml"], "job.toml:4:", "'x' is uint64 and reaches 2^63")
        self.run_job(job(steps[0]))
        self.assert_same(self.load("x.npy"), np.array([2**63 // 998 * 999], "u8"))
        self.save("a.npy", np.array([1], "i2"))
        self.save("job.toml", job(("add", ["a", 40000], "x")))
        self.assert_refused(["run", "job.toml"], "int16 cannot hold the number 40000")
        self.save("job.toml", job(("add", ["a", "a"], "x", "relu = true")))
        self.assert_refused(["run", "job.toml"], "job.toml:", "relu does not take int16")

    def test_a_step_writes_the_file_that_its_command_writes(self):
        def integers(code, shape=(5, 3, 3)):
            return self.rng.integers(0, 6, shape).astype(code)

        fortran = np.asfortranarray(self.random((5, 3, 4), np.float32))
        for op, *inputs in [
            *(("matmul", integers(code), integers(code)) for code in ("?", "i1", "u2", "u8")),
            ("matvec", integers("i2"), integers("u4", 3)),
            ("add", integers(">i2"), integers("u1")),
            ("maximum", integers("u8"), integers("u4")),
            ("multiply", fortran, np.asfortranarray(integers("i4", fortran.shape))),
            ("subtract", fortran, np.ascontiguousarray(fortran)),
            ("solve", self.invertible((5, 3, 3), np.float16), fortran),
        ]:
            self.shoal(op, *map(self.save, ("a.npy", "b.npy"), inputs), "-o", "y.npy")
            for more in [], [WHOLE]:
                with self.subTest(op=op, dtype=inputs[0].dtype, more=more):
                    self.run_job(job((op, ["a", "b"], "x"), *more, inputs="ab"))
                    self.assertEqual(self.contents()["x.npy"], self.contents()["y.npy"])

    def test_a_product_of_integers_is_exact_or_refused(self):
        cancelling = np.array([[2**27, -(2**27)], [2**27, 2**27]])
        for a, cause in (np.full((2, 2), 8, "i1"), "overflows int8"), (cancelling, "reach 2^53"):
            self.save("a.npy", np.stack([0 * a, a]))
            for more in [], [WHOLE]:
                self.save("job.toml", job(("matmul", ["a", "a"], "x"), *more))
                self.assert_refused(["run", "job.toml"], "job.toml:4: the product 'x'", cause)

    def test_chunks_give_what_the_whole_gives(self):
        """With values that lack either axis, one that lacks both, and a file apart from them."""
        a, b, c = self.invertible((31, 1, 3, 3)), self.random((53, 3, 2)), self.random((3, 3))
        a[17] = 0
        for name, values in zip("abcd", (a, np.asfortranarray(b), c, self.random((31, 7)))):
            self.save(f"{name}.npy", values)
        steps = [
            ("inverse", ["a"], "i", 'status = "s"'),
            ("inverse", ["c"], "k"),
            ("matmul", ["k", "b"], "p"),
            ("solve", ["a", "p"], "x"),
            ("matmul", ["i", "c"], "j"),
            ("matmul", ["k", "k"], "c", "beta = 2"),
            ("matmul", ["j", "b"], "x", "beta = -0.5"),
            *(("add", ["x", 1], "x") for _ in range(3)),
            ("norm", ["d"], "n", "axis = 1"),
        ]
        options = {"inputs": "abcd", "outputs": "ispxn"}
        text = job(*steps, **options).replace(b'{i = "i.npy"', b'{c = "e.npy", i = "i.npy"')
        self.save("whole.toml", text + b'[[step]]\nop = "sum"\ninputs = "x"\noutputs = "_"')
        self.save("job.toml", text)
        self.assertIn("held whole", self.shoal("run", "whole.toml", "--dry-run").stdout)
        self.assertIn("extents (31, 53)", self.shoal("run", "job.toml", "--dry-run").stdout)
        notes = self.shoal("run", "whole.toml", status=1).stderr.replace("whole", "job")
        self.assertIn("job.toml:4: inverse: 1 of 31 matrices failed: 17 (singular)", notes)
        self.assertIn("solve: 53 of 1643 matrices failed: 901 (singular), 902", notes)
        expected = {name: self.load(f"{name}.npy") for name in "eispxn"}
        self.assert_close(expected["e"], np.linalg.inv(c @ c) + 2 * c)
        for ranks, memory, threads in (None, "1G", 1), (None, "40K", 1), (2, "100K", 2):
            arguments = ["run", "job.toml", "--memory", memory, "--threads", threads]
            done = self.shoal(*arguments, ranks=ranks, status=1)
            self.assertEqual(messages(done.stderr), messages(notes))
            for name, values in expected.items():
                self.assert_same(self.load(f"{name}.npy"), values)

    def test_pivots_boolean_choices_wider_old_values_and_many_outputs(self):
        self.save("a.npy", np.diag([2, 4]).astype(np.float32))
        self.save("p.npy", np.array([1, 2]))
        self.save("b.npy", np.array([0.1, 8]))
        steps = [
            ("lu_solve_vector", ["a", "p", "b"], "x"),
            ("svd", ["a"], ["u", "s", "v"], "full_matrices = false"),
            ("matvec", ["a", "s"], "b", "beta = 1"),
            *(("add", ["x", i], name) for i, name in enumerate("cdefghijklmn")),
        ]
        self.run_job(job(*steps, inputs="apb", outputs="xusvbcdefghijklmn"), ranks=2)
        self.assert_close(self.load("n.npy"), np.array([11.05, 13]))
        self.assert_close(self.load("b.npy"), np.array([8.1, 16]))

    def test_empty_and_untouched_inputs(self):
        self.save("a.npy", np.zeros((0, 3, 3)))
        self.save("b.npy", np.arange(5))
        text = job(("inverse", ["a"], "x"), inputs="ab", outputs="bx")
        self.run_job(text.replace(b'outputs = {b = "b', b'outputs = {b = "c'), ranks=2)
        self.assert_same(self.load("x.npy"), np.zeros((0, 3, 3)))
        self.assert_same(self.load("c.npy"), np.arange(5))

    def test_failed_matrices_are_named_and_the_job_goes_on(self):
        a = self.invertible((9, 2, 2))
        a[7] = 1
        self.save("a.npy", a)
        steps = ("inverse", ["a"], "y", 'status = "s"'), ("add", ["y", 1], "x")
        for more in [], [WHOLE]:
            done = self.run_job(job(*steps, *more, outputs="xs"), ranks=3, status=1)
            self.assertEqual(
                messages(done.stderr),
                ["shoal: job.toml:4: inverse: 1 of 9 matrices failed: 7 (singular)"],
            )
            self.assertEqual(list(self.load("s.npy")), [0] * 7 + [1, 0])
            self.assertTrue(np.isnan(self.load("x.npy")[7]).all())
            self.assert_close(self.load("x.npy")[8], np.linalg.inv(a[8]) + 1)

    def test_a_dry_run_gives_shapes_and_memory_and_writes_nothing(self):
        self.save("a.npy", np.zeros((2048, 16, 16)))
        steps = [("add", [old, old], new) for old, new in ("ab", "bc", "cx")]
        self.save("job.toml", job(WHOLE, *steps))
        before = self.contents()
        lines = self.shoal("run", "job.toml", "--dry-run", "--ranks", 4).stdout.splitlines()
        self.assertEqual(" ".join(lines[-3].split()), "16 add x float64 (2048, 16, 16) axis 0 2.0")
        self.assertEqual(
            lines[-2], "held whole: the step at line 4 needs all of an axis of extent 2048"
        )
        self.assertTrue(lines[-1].startswith("peak: 2.0 MiB on each of 4 ranks"), lines)
        self.assertEqual(self.contents(), before)

    def test_a_job_at_the_limit_of_its_size(self):
        self.save("a.npy", np.zeros(3))
        count = 10000
        text = job(*[("add", ["a", 0.5], "a", "# " + "." * 40)] * count, outputs="a")
        self.run_job(text.ljust(1 << 20))
        self.assert_same(self.load("a.npy"), np.full(3, count / 2))

    def test_mistakes_are_found_before_any_work(self):
        self.save("a.npy", self.invertible((4, 3, 3)))
        self.save("b.npy", np.ones((4, 2, 1), np.int8))
        self.save("c.npy", np.ones((1,) * 7 + (3,), np.int32))
        first = ("inverse", ["a"], "x")
        for text, *words in [
            (
                job(first, ("inv", ["x"], "y")),
                "job.toml:9:",
                "no op 'inv'; did you mean 'inverse'?",
            ),
            (job(first, ("add", ["X", 1], "y")), "job.toml:10:", "variable 'X'; did you mean 'x'?"),
            (job(("inverse", ["a"], "y")), "job.toml:2:", "no variable 'x'"),
            (
                job(first, ("solve", ["x", "b"], "y"), inputs="ab"),
                "job.toml:8:",
                "b has shape (4, 2, 1)",
            ),
            (
                job(("solve", ["a"], "x")),
                "job.toml:4:",
                "inputs of solve are a, b, but this step has 1",
            ),
            (job((*first, "singulr = 1")), "job.toml:8:", "did you mean 'singular'?"),
            (job((*first, "singular = 1")), "job.toml:8:", "one of working_precision, exact"),
            (job((*first, 'status = "x"')), "job.toml:7:", "writes 'x' twice"),
            (job(("lu_solve", ["a", "c", "a"], "x"), inputs="ac"), "job.toml:4:", "9 axes"),
            (job(("sum", ["a"], "x", "axis = 3")), "job.toml:4:", "axis"),
            (job(("add", ["b", 300], "x"), inputs="b"), "job.toml:4:", "300"),
            (
                job(("matmul", ["a", "a"], "a", "beta = 1"), outputs="a"),
                "job.toml:4:",
                "both a factor",
            ),
            (
                job(("matmul", ["a", "a"], "b", "beta = 1"), inputs="ab"),
                "job.toml:4:",
                "'b' has shape",
            ),
            (job(("matmul", ["a", "a"], "x", "beta = 1")), "job.toml:7:", "no old values"),
            (job(("add", ["a", 1], "x", 'status = "s"')), "job.toml:8:", "add cannot fail"),
            (job(("cast", ["a"], "x", 'dtype = "int8"')), "job.toml:8:", "mean 'out_dtype'?"),
            (job(first).replace(b"x.npy", b"job.toml"), "job.toml:2:", "replace the job file"),
            (job(first, outputs=[f"v{i}" for i in range(257)]), "at most 256 outputs"),
            (job(first, inputs="az"), "job.toml:1:", "z.npy"),
            (job(first).replace(b"x.npy", b"no/x.npy"), "job.toml:2:", "no/x.npy"),
            (job(first).replace(b"[[step]]", b"[[steps]]"), "job.toml:4:", "did you mean 'step'?"),
            (job(first).replace(b'"inverse"', b"inverse"), "job.toml:5:", "not TOML"),
            (job(first).decode().encode("utf-16"), "job.toml:1:", "UTF-8"),
            (b"", "job.toml:1:", "needs an [inputs] section"),
            (b"\n[a" + b".a" * 400000 + b"]", "job.toml:2:", "at most 4096 dots"),
            (b"a=" + (b"[\n{a" + b".a" * 1000 + b"=") * 120, "job.toml:6:", "at most 4096 dots"),
            (b"a=" + b"[" * 400000, "job.toml:1:", "depth of 256"),
            (b"#" * (2 << 20), "at most 1048576"),
        ]:
            with self.subTest(words):
                self.assert_refused(["run", self.save("job.toml", text)], *words)
        self.assert_refused(["run", "absent.toml"], "absent.toml", ranks=2)
