"""The program on a GPU, or on the simulated device. Small --memory keeps many chunks under way."""

import os
import re

import numpy as np
from support import SHOAL, ProgramTest, preloading

IS_SIMULATED = SHOAL.endswith("_simulated")
CHUNKED = ("--device", "cuda", "--memory", "64K", "--check")


class Device(ProgramTest):
    def test_auto_takes_the_gpu_and_a_simulated_one_says_what_it_is(self):
        arguments = ["inverse", self.save("a.npy", np.eye(2)), "-o", "x.npy"]
        small = ["bench", "solve", "--count", 9, "--repeats", 1]
        for words in (arguments, [*arguments, "--json"], ["info"], small):
            text = self.shoal(*words).stdout
            self.assertIn("cuda:0 (", text)
            self.assertEqual("cuda:0 (simulated" in text, IS_SIMULATED)
        self.assertNotIn("cuda", self.shoal(*arguments, "--device", "cpu").stdout)

    def test_failed_matrices_among_chunks_on_several_streams(self):
        a = self.invertible((2, 301, 4, 4))
        expected = np.linalg.inv(a)
        a[0, 7], a[1, 300, 0, 0] = np.arange(16).reshape(4, 4), np.inf
        codes = np.zeros((2, 301), np.int32)
        codes[0, 7], codes[1, 300] = 1, 3
        for order, algorithm, threads, ranks in (("C", "vendor", 1, None), ("F", "native", 2, 2)):
            self.save("a.npy", a.copy(order))
            options = ["--status", "s.npy", "--algorithm", algorithm, "--threads", threads]
            done = self.shoal(
                "inverse", "a.npy", "-o", "x.npy", *options, *CHUNKED, ranks=ranks, status=1
            )
            self.assertIn("7 (singular), 601 (non-finite)", done.stderr)
            self.assert_same(self.load("s.npy"), codes)
            self.assert_close(self.load("x.npy")[codes == 0], expected[codes == 0])

    def test_broadcast_converted_and_accumulated_inputs(self):
        a, b = self.rng.integers(-9, 9, (40, 1, 3, 4)), self.rng.integers(-9, 9, (30, 4, 2))
        self.assert_same(self.compute("matmul", a, b, options=CHUNKED), a @ b)
        c = np.asfortranarray(self.random((40, 30, 3, 2), np.complex64))
        options = [*CHUNKED, "--beta", "2j", "--accumulate", self.save("c.npy", c)]
        self.assert_close(self.compute("matmul", a, b, options=options), a @ b + 2j * c)
        self.assert_same(
            self.compute("less", a[..., :2], b[:, :3], options=CHUNKED), a[..., :2] < b[:, :3]
        )

    def test_a_range_is_written_and_reordered(self):
        self.shoal("arange", "--shape", "9,3,500", "-o", "a.npy", *CHUNKED[:4])
        result = self.compute("reorder", self.load("a.npy"), options=["--to", "nhwc", *CHUNKED])
        self.assert_same(result, np.arange(13500).reshape(9, 3, 500).swapaxes(1, 2))

    def test_a_reduction_in_pieces(self):
        a = self.random((50000, 3))
        result = self.compute("norm", a, options=["--axis", 0, "--device", "cuda", "--check"])
        self.assert_close(result, np.linalg.norm(a, axis=0))

    def test_a_run_stopped_on_the_gpu_is_resumed_on_the_cpu(self):
        a = self.invertible((100000, 4, 4))
        arguments = ["inverse", self.save("a.npy", a), "-o", "x.npy"]
        self.assertIn("cuda:0", self.stop(*arguments)[0])
        self.shoal(*arguments, "--resume", "--device", "cpu")
        self.assert_close(self.load("x.npy"), np.linalg.inv(a))

    def test_selftest(self):
        text = self.shoal("selftest", "--largest", 3, "--algorithm", "native", ranks=2).stdout
        self.assertRegex(text, r"\n(\d+) of \1 checks passed on cuda:0")
        self.assertEqual("simulated" in text.splitlines()[-1], IS_SIMULATED)

    def test_check_finds_a_device_that_differs_from_the_cpu(self):
        if not IS_SIMULATED:
            self.skipTest("only the simulated cuBLAS can be broken")
        name = self.save("a.npy", self.random((3, 40, 40)))
        arguments = ["matmul", name, name, "-o", "x.npy", "--alpha", 2, "--algorithm", "vendor"]
        self.shoal(*arguments, "--check")
        done = self.shoal(*arguments, "--check", env=preloading("BROKEN_BLAS"), status=1)
        self.assertIn("residual is", done.stderr)

    def test_gpus_go_by_node_local_rank(self):
        if not IS_SIMULATED:
            self.skipTest("the number of GPUs cannot be chosen")
        text = self.shoal("info", ranks=3, env=os.environ | {"SHOAL_SIMULATED_GPUS": "2"}).stdout
        self.assertEqual(re.findall(r"device cuda:(\d)", text), ["0", "1", "0"])
        self.assertEqual(text.count("transport staged ("), 3, text)

    def test_a_rank_without_a_gpu_joins_in_on_its_cpu(self):
        wrapper = '[ $rank = 1 ] && export SHOAL_SIMULATED_GPUS=0 CUDA_VISIBLE_DEVICES=; exec "$@"'
        a = self.invertible((999, 3, 3))
        arguments = ["inverse", self.save("a.npy", a), "-o", "x.npy"]
        options = {"ranks": 2, "wrapper": wrapper}
        self.assert_refused(
            [*arguments, "--device", "cuda"], "no GPU", "rank 1", status=3, **options
        )
        self.assertIn("only some ranks have a GPU", self.shoal(*arguments, **options).stdout)
        self.assert_close(self.load("x.npy"), np.linalg.inv(a))
