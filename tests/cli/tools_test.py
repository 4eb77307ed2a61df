"""generate, bench, info and the help."""

import os
import re
import shlex

import numpy as np
from support import ProgramTest, preloading


class Tools(ProgramTest):
    def ops(self):
        return re.search(r"^ops: (.*)$", self.shoal("info").stdout, re.MULTILINE)[1].split(", ")

    def generate(self, *options):
        self.shoal("generate", "-o", "a.npy", *options)
        return self.load("a.npy")

    def test_generate_uniform(self):
        for shape in ((20000,), (5000, 4), (2, 5000, 2, 3)):
            a = self.generate("--shape", shape, "--dtype", "float32")
            self.assertEqual((a.shape, a.dtype), (shape, np.float32))
            self.assertTrue(-1 <= a.min() < -0.99 and 0.99 < a.max() < 1)
            self.assertGreater(np.unique(a).size, 0.99 * a.size)
        self.assertEqual(self.generate("--shape", "5,0,3").shape, (5, 0, 3))

    def test_generate_follows_the_seed_and_the_condition(self):
        options = ["--shape", "50,6,6", "--condition", "1e4", "--dtype", "complex128"]
        a = self.generate(*options, "--seed", 10)
        np.testing.assert_allclose(np.linalg.cond(a), 1e4, rtol=1e-9)
        self.assert_same(self.generate(*options, "--seed", "010"), a)
        self.assertFalse((self.generate(*options, "--seed", 11) == a).any())

    def test_bench_checks_every_op(self):
        for op in self.ops():
            text = self.shoal("bench", op, "--size", 7, "--count", 50, "--repeats", 1).stdout
            self.assertRegex(text, r"speed: \d+ \w+/s")
            self.assertLess(float(re.search(r"residual: (\S+)", text)[1]), 30)

    def test_bench_poses_the_same_problem_on_any_number_of_ranks(self):
        for op, dtype in (("inverse", "float32"), ("solve", "complex128"), ("matvec", "float32")):
            options = ["--size", 7, "--count", 50, "--dtype", dtype, "--repeats", 1]
            texts = [self.shoal("bench", op, *options, ranks=ranks).stdout for ranks in (None, 3)]
            (residual,) = {float(re.search(r"residual: (\S+)", text)[1]) for text in texts}
            self.assertTrue(0 < residual < 30, texts)

    def test_selftest_covers_every_op_and_collective(self):
        for ranks, options in ((None, ["--largest", 22]), (3, ["--largest", 3])):
            text = self.shoal("selftest", *options, ranks=ranks).stdout
            passed = re.findall(r"^(\w+) +ok: ", text, re.MULTILINE)
            self.assertLess({*self.ops(), "scatter", "reshard", "all_reduce"}, set(passed))
            self.assertIn(f"\n{len(passed)} of {len(passed)} checks passed on cpu\n", text)

    def test_selftest_finds_a_broken_library_at_its_largest_size(self):
        text = self.shoal("selftest", env=preloading("BROKEN_BLAS"), status=3).stdout
        self.assertRegex(text, r"\nmatmul +FAILED: .*float64, size 260")
        self.assertRegex(text, r"\nmatvec +ok: ")

    def test_without_a_gpu_auto_says_so_and_cuda_is_an_error(self):
        arguments = ["inverse", self.save("a.npy", np.eye(2)), "-o", "x.npy"]
        for words in (arguments, ["info"], ["bench", "inverse", "--count", 1]):
            self.assertRegex(self.shoal(*words).stdout, r"cpu \(no GPU can be used: \w")
            self.assertNotIn("GPU", self.shoal(*words, "--device", "cpu").stdout)
            self.assert_refused([*words, "--device", "cuda"], "no GPU can be used", status=3)
        self.assert_refused([*arguments, "--device", "cuda"], "no GPU", status=3, ranks=2)

    def test_bench_fails_when_matrices_do(self):
        options = ["--count", 9, "--dtype", "float32", "--condition", "1e30"]
        done = self.shoal("bench", "inverse", *options, status=1)
        self.assertIn("residual: inf", done.stdout)
        self.assertIn("of 9 matrices failed", done.stderr)

    def threads(self, *options, ranks=None, **variables):
        environment = {k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"} | variables
        text = self.shoal("info", *options, ranks=ranks, env=environment).stdout
        return [int(count) for count in re.findall(r"threads (\d+)", text)]

    def test_ranks_share_the_cores_unless_told_otherwise(self):
        cores = len(os.sched_getaffinity(0))
        self.assertEqual(self.threads(), [cores])
        for ranks in (2, 3):
            counts = self.threads(ranks=ranks)
            self.assertEqual(len(counts), ranks)
            self.assertLessEqual(sum(counts), max(cores, ranks))
        self.assertEqual(self.threads(SLURM_CPUS_ON_NODE="1"), [1])
        for policy in ("core", "socket"):
            counts = self.threads(ranks=min(cores, 2), OMPI_MCA_hwloc_base_binding_policy=policy)
            self.assertLessEqual(sum(counts), os.cpu_count())
        self.assertEqual(self.threads(ranks=2, OMP_NUM_THREADS="5"), [5, 5])
        self.assertEqual(self.threads("--threads", 3, OMP_NUM_THREADS="5"), [3])

    def test_the_instruction_set_and_device_can_be_chosen(self):
        text = self.shoal("info", "--instruction-set", "baseline", "--device", "cpu").stdout
        self.assertIn("device cpu, baseline,", text)

    def test_help_and_version(self):
        self.assertRegex(self.shoal("--version", ranks=2).stdout, r"\Ashoal \d+\.\d+\.\d+\n\Z")
        overview = self.shoal("--help").stdout
        for name in (
            *self.ops(),
            "fill",
            "arange",
            "linspace",
            "generate",
            "bench",
            "selftest",
            "info",
        ):
            self.assertIn(f"\n  {name} ", overview)
            self.assertIn(f"Usage: shoal {name}", self.shoal(name, "--help").stdout)

    def test_help_gives_the_shapes_under_the_default_options(self):
        for op, shapes in [
            ("svd", "u (..., m, m) and s (..., min(m, n)) and vh (..., n, n)."),
            ("qr", "q (..., m, min(m, n)) and r (..., min(m, n), n)."),
            ("conv", "x (N, C, spatial...) and w (M, C / groups, kernel...) and bias (M,)"),
        ]:
            self.assertIn(shapes, self.shoal(op, "--help").stdout)

    def test_the_examples_in_the_help_work(self):
        examples = re.findall(r"^  shoal (\S+(?: \S+)*)", self.shoal("--help").stdout, re.MULTILINE)
        for example in examples:
            self.shoal(*shlex.split(example))
        np.testing.assert_allclose(self.load("identity.npy") - np.eye(8), 0, atol=1e-12)
