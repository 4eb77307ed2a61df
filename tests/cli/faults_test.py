"""A fault on one rank ends the job with one message, and leaves no partial output."""

import os
import shutil
import signal
import subprocess

import numpy as np
from support import SLOWLY, ProgramTest, command, messages

INVERT = ("inverse", "a.npy", "-o", "x.npy")
# The last of three ranks has another directory, as if on a node with its own disk.
ELSEWHERE = '[ $rank = 2 ] && cd node; exec "$@"'


class Faults(ProgramTest):
    def setUp(self):
        super().setUp()
        self.a = self.invertible((100000, 4, 4))
        self.save("a.npy", self.a)
        self.save("x.npy", b"an earlier result")
        (self.dir / "node").mkdir()

    def test_files_that_one_rank_sees_differently(self):
        options = {"ranks": 3, "wrapper": ELSEWHERE}
        self.assert_refused(INVERT, "cannot read a.npy: No such file", "on rank 2", **options)
        self.save("node/a.npy", self.a[:5])
        self.assert_refused(INVERT, "disagree", "rank 2", "(5, 4, 4)", **options)
        self.save("node/a.npy", self.a)
        self.assert_refused(INVERT, "must share its directory", "on rank 2", **options)

    def test_ranks_with_different_arguments(self):
        wrapper = '[ $rank = 1 ] && exec "$@" --singular exact; exec "$@"'
        self.assert_refused(INVERT, "disagree", "rank 1", "exact", ranks=3, wrapper=wrapper)

    def test_one_rank_that_runs_out_of_memory(self):
        if b"libasan" in subprocess.check_output(["ldd", command()[0]]):
            self.skipTest("the sanitizer needs unlimited memory")
        self.save("a.npy", np.zeros((2, 12000, 1), np.float32))
        self.save("b.npy", np.zeros((1, 12000), np.float32))
        arguments = ["matmul", "a.npy", "b.npy", "-o", "x.npy", "--memory", "1G", "--threads", 1]
        wrapper = '[ $rank = 1 ] && ulimit -d 500000; exec "$@"'
        self.assert_refused(arguments, "memory", "on rank 1", ranks=2, wrapper=wrapper, status=3)

    def test_a_disk_that_fills_up(self):
        private = ["unshare", "--mount", "--map-root-user"]
        mount = ["mount", "-t", "tmpfs", "-o", "size=12600k", "none", "node"]
        if not shutil.which("unshare") or subprocess.call(private + mount, cwd=self.dir) != 0:
            self.skipTest("cannot mount a small disk")
        # Each output fits by itself.
        run = command("inverse", "a.npy", "-o", "node/x.npy", "--status", "node/s.npy", ranks=2)
        script = " ".join(mount) + '; "$@"; echo $?; ls -A node'
        done = subprocess.run(
            [*private, "sh", "-c", script, "sh", *run],
            cwd=self.dir,
            capture_output=True,
            text=True,
            check=True,
        )
        self.assertEqual(done.stdout, "3\n")
        self.assertRegex(*messages(done.stderr), r"cannot write node/\w.npy: No space left")

    def test_an_input_that_changes_under_the_run(self):
        with self.running(*INVERT, *SLOWLY, ranks=2) as process:
            with open(self.dir / "a.npy", "r+b") as file:
                file.seek(1000)
                file.write(bytes(8))
            self.assertRegex(*messages(process.stderr.read()), "a.npy was changed while")
        self.assertEqual(process.returncode, 2)
        self.assertEqual((self.dir / "x.npy").read_bytes(), b"an earlier result")

    def test_a_rank_that_never_starts(self):
        wrapper = '[ $rank = 2 ] && exec sleep 100; exec "$@"'
        words = "timed out after 1 s", "to start"
        self.assert_refused([*INVERT, "--timeout", 1], *words, ranks=3, wrapper=wrapper, status=3)

    def test_a_rank_that_hangs_loses_only_the_work_since_the_last_record(self):
        """The time-out also covers the start of MPI, which can take seconds on a busy machine."""
        with self.running(*INVERT, *SLOWLY, "--timeout", 6, "--quiet", ranks=3) as process:
            os.kill(process.pids[1], signal.SIGSTOP)
            self.assertRegex(*messages(process.stderr.read()), r"timed out after 6 s.*rank 1\b")
        self.assertEqual(process.returncode, 3)
        self.assertEqual((self.dir / "x.npy").read_bytes(), b"an earlier result")
        self.assertGreater(self.summary(*INVERT, "--resume")["resumed_at"], 0)
        self.assert_close(self.load("x.npy"), np.linalg.inv(self.a))

    def test_tasks_that_mpi_does_not_connect_are_refused(self):
        task = os.environ | {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}
        self.assert_refused(INVERT, "one of 4 tasks", "--mpi", "--alone", env=task)
        self.assertEqual(self.summary(*INVERT, "--alone", env=task)["ranks"], 1)
        self.assertEqual(self.summary(*INVERT, ranks=1, env=task)["ranks"], 1)
