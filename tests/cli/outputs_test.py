"""An output appears whole or not at all."""

import os
import resource
import signal
import stat

import numpy as np
from support import ProgramTest, header, raw_npy


class Outputs(ProgramTest):
    def setUp(self):
        super().setUp()
        self.a = self.invertible((9000, 4, 4))
        self.save("a.npy", self.a)

    def test_the_output_may_be_the_input(self):
        self.shoal("inverse", "a.npy", "-o", "a.npy", ranks=3)
        self.assert_close(self.load("a.npy"), np.linalg.inv(self.a))
        self.assertEqual(list(self.contents()), ["a.npy"])

    def test_permissions_follow_the_old_file_or_the_umask(self):
        self.shoal("inverse", "a.npy", "-o", "x.npy", umask=0o027)
        self.assertEqual(stat.S_IMODE((self.dir / "x.npy").stat().st_mode), 0o640)
        for mode in (0o600, 0o666):
            (self.dir / "x.npy").chmod(mode)
            self.shoal("inverse", "a.npy", "-o", "x.npy", umask=0o022)
            self.assertEqual(stat.S_IMODE((self.dir / "x.npy").stat().st_mode), mode)

    def test_a_write_protected_file_is_kept(self):
        if os.geteuid() == 0:
            self.skipTest("root may write any file")
        (self.dir / "a.npy").chmod(0o444)
        self.assert_refused(["inverse", "a.npy", "-o", "a.npy"], "Permission denied")

    def test_a_link_is_written_through(self):
        (self.dir / "store").mkdir()
        (self.dir / "store/link.npy").symlink_to("real.npy")
        (self.dir / "x.npy").symlink_to("store/link.npy")
        for _ in ("dangling", "existing"):
            self.shoal("inverse", "a.npy", "-o", "x.npy")
            self.assertTrue((self.dir / "x.npy").is_symlink())
            self.assert_close(self.load("store/real.npy"), np.linalg.inv(self.a))

    def test_the_longest_name(self):
        name = "x" * 251 + ".npy"
        self.shoal("inverse", "a.npy", "-o", name)
        self.assertEqual(self.load(name).shape, self.a.shape)

    def test_outputs_must_be_distinct_regular_files(self):
        (self.dir / "link.npy").symlink_to("x.npy")
        (self.dir / "loop").symlink_to("loop")
        os.mkfifo(self.dir / "pipe")
        for options, cause in [
            (["-o", "x.npy", "--status", "./x.npy"], "one file"),
            (["-o", "x.npy", "--status", "link.npy"], "one file"),
            (["-o", "x.npy", "--status", "a.npy"], "a.npy is an input"),
            (["-o", "x.npy", "--status", "no/s.npy"], "cannot write no/s.npy"),
            (["-o", "new/"], "cannot write new/"),
            (["-o", "a.npy/x.npy"], "Not a directory"),
            (["-o", "."], "Is a directory"),
            (["-o", "loop"], "symbolic links"),
            (["-o", "pipe"], "not a regular file"),
            (["-o", ""], "empty"),
            (["-o", "-"], "./- names such a file"),
            (["-o", "--singular=exact"], "looks like an option"),
            (["-o", "x.npy", "--status", "--threads=2"], "looks like an option"),
        ]:
            with self.subTest(options=options):
                self.assert_refused(["inverse", "a.npy", *options], cause)

    def test_a_failed_write_keeps_the_old_file(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))

        arguments = ["inverse", "a.npy", "-o", "a.npy", "--status", "s.npy"]
        self.assert_refused(arguments, "cannot write a.npy", status=3, preexec_fn=limit)

    def test_an_error_on_the_last_rank_stops_all(self):
        a = np.ones((9000, 1, 1), np.int8)
        a[-1] = 100
        self.save("a.npy", a)
        arguments = ["matmul", "a.npy", "a.npy", "-o", "a.npy"]
        self.assert_refused(arguments, "overflows int8", "on rank 2", ranks=3)

    def test_a_result_larger_than_the_disk_is_refused_at_once(self):
        self.save("a.npy", raw_npy(header((10**15, 1, 0))))
        self.save("b.npy", np.zeros((0, 1)))
        self.assert_refused(["matmul", "a.npy", "b.npy", "-o", "c.npy"], "c.npy", "free", status=3)

    def test_an_interrupt_leaves_nothing_behind(self):
        slow = self.slow_job("a.npy")
        before = self.contents()
        for ranks in (None, 2):
            with self.running(*slow, ranks=ranks, until=lambda: self.has_begun("a.npy")) as process:
                os.kill(process.pids[-1], signal.SIGINT)
                self.assertNotEqual(process.wait(), 0)
            self.assertEqual(self.contents(), before)

    def test_an_output_that_another_run_is_writing_is_left_to_it(self):
        with self.running(
            *self.slow_job("a.npy"), until=lambda: self.has_begun("a.npy")
        ) as process:
            done = self.shoal("inverse", "a.npy", "-o", "a.npy", status=2)
            self.assertIn("cannot write a.npy: another run", done.stderr)
            self.assertTrue(self.has_begun("a.npy"))
            process.kill()
        with self.assertRaises(ValueError):
            self.load("a.npy.shoal-partial")
        self.shoal("inverse", "a.npy", "-o", "a.npy")
        self.assert_close(self.load("a.npy"), np.linalg.inv(self.a))
        self.assertEqual(sorted(self.contents()), ["a.npy", "columns.npy", "rows.npy"])
