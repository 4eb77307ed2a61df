"""A job runs in bounded memory, or is refused before it takes more than there is."""

import os
import subprocess

import numpy as np
from support import ProgramTest, command, header, job, messages, raw_npy

RUN = ("run", "job.toml")
CENTRE = ("mean", ["a"], "m"), ("subtract", ["a", "m"], "x")


class JobMemory(ProgramTest):
    def zeros(self, name, shape):
        """A sparse file of float64."""
        path = self.dir / self.save(name, raw_npy(header(shape).rjust(118)))
        os.truncate(path, 128 + 8 * np.prod(shape))

    def peak_mebibytes(self, *arguments):
        with subprocess.Popen(command(*arguments), cwd=self.dir, stdout=subprocess.DEVNULL) as run:
            _, status, usage = os.wait4(run.pid, 0)
        self.assertEqual(status, 0)
        return usage.ru_maxrss >> 10

    def test_batch_wise_steps_take_far_less_than_their_files_of_512_mebibytes(self):
        self.zeros("a.npy", (2**16, 32, 32))
        self.zeros("b.npy", (2**16, 1024))
        steps = [
            ("add", ["a", 2], "a"),
            ("sum", ["a"], "x", "axis = [1, 2]"),
            ("max", ["b"], "y", "axis = 1"),
        ]
        self.save("job.toml", job(*steps, inputs="ab", outputs="xy"))
        self.assertLess(
            self.peak_mebibytes(*RUN, "--threads", 1), self.peak_mebibytes("info") + 128
        )
        self.assert_same(self.load("x.npy"), np.full(2**16, 2048.0))
        self.assert_same(self.load("y.npy"), np.zeros(2**16))

    def test_a_job_larger_than_the_machine_is_refused(self):
        self.zeros("a.npy", (2**20, 2**20))
        self.save("job.toml", job(*CENTRE, ("norm", ["x"], "x")))
        done = self.shoal(*RUN, ranks=2, status=3)
        self.assertRegex(
            *messages(done.stderr), r"needs 1677721\d MiB .* step at line \d+ needs all"
        )
        self.assertEqual(sorted(os.listdir(self.dir)), ["a.npy", "job.toml"])

    def test_the_limit_of_a_control_group_counts_for_all_its_ranks(self):
        files = "memory.max memory/memory.limit_in_bytes"
        limits = f"cd /sys/fs/cgroup; mkdir memory; echo 12000000 | tee {files} >/dev/null"
        script = f'mount -t tmpfs none /sys/fs/cgroup && ({limits}) && exec "$@"'
        private = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, "sh"]
        with open("/proc/swaps") as swaps:
            if len(swaps.readlines()) > 1 or subprocess.call(["env", *private, "true"]) != 0:
                self.skipTest("cannot stand in for a control group without swap")
        self.zeros("a.npy", (1024, 1024))
        self.save("job.toml", job(*CENTRE))
        done = subprocess.run(
            private + command(*RUN, ranks=2),
            cwd=self.dir,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode, 3, done.stderr)
        self.assertIn("needs 17 MiB of memory on a node that has 11 MiB", done.stderr)

    def test_the_memory_option_bounds_a_job_that_is_held_whole(self):
        self.zeros("a.npy", (1024, 128))
        self.save("job.toml", job(*CENTRE))
        self.assert_refused([*RUN, "--memory", "2M"], "needs 2049K", "held whole")
        self.shoal(*RUN, "--memory", "2049K")

    def test_scattered_chunks_are_taken_only_when_memory_is_short(self):
        a = self.random((40000, 6))
        self.save("a.npy", a)
        self.save("job.toml", job((*CENTRE[0], "axis = 0"), CENTRE[1]))
        for options, plan in ([], "scattered over its file"), (["--memory", "2M"], "in chunks"):
            self.assertIn(plan, self.shoal(*RUN, *options, "--dry-run").stdout)
            self.assertEqual("slow" in self.shoal(*RUN, *options).stderr, bool(options))
            self.assert_close(self.load("x.npy"), a - a.mean(0))
        self.assertIn("held whole", self.shoal(*RUN, "--resume", "--dry-run").stdout)

    def test_a_job_is_held_whole_where_a_chunk_would_take_more(self):
        names = "abcdefgh"
        for name in names:
            self.save(f"{name}.npy", self.invertible((2, 100, 100)))
        steps = [("matmul", ["x" if i else "a", name], "x") for i, name in enumerate(names[1:])]
        self.save("job.toml", job(*steps, ("cond", ["x"], "y"), inputs=names))
        self.assertIn("smallest chunk", self.shoal(*RUN, "--memory", "500K", "--dry-run").stdout)
        self.shoal(*RUN, "--memory", "500K")
        product = np.linalg.multi_dot([self.load(f"{name}.npy")[1] for name in names])
        self.assert_close(self.load("x.npy")[1], product)

    def test_an_empty_result_does_not_hold_a_job_whole(self):
        a = self.invertible((2000, 8, 8))
        self.save("a.npy", a)
        self.save("job.toml", job(("qr", ["a"], ["q", "x"], 'mode = "r"'), outputs="qx"))
        self.shoal(*RUN, "--memory", "400K")
        self.assertEqual(self.load("q.npy").shape, (2000, 8, 0))
        self.assert_close(abs(self.load("x.npy")), abs(np.linalg.qr(a, mode="r")))

    def test_a_job_that_is_held_whole_is_never_done_twice_in_place(self):
        self.save("a.npy", self.random(5))
        self.save("job.toml", job(*CENTRE).replace(b"x.npy", b"a.npy"))
        self.assert_refused([*RUN, "--resume"], "may already hold the result")
