"""The scripts in slurm/, through a real Slurm. Run it under with-cluster."""

import os
import re
import subprocess
import unittest
from pathlib import Path

import numpy as np
from support import SHOAL, ProgramTest, messages, wait_until

SCRIPTS = Path(__file__).resolve().parents[2] / "slurm"
INVERT = ("inverse", "a.npy", "-o", "x.npy")


class Slurm(ProgramTest):
    def setUp(self):
        super().setUp()
        self.a = self.invertible((100000, 4, 4))
        self.save("a.npy", self.a)

    def slurm(self, *words, status=0, **options):
        done = subprocess.run(
            [str(word) for word in words],
            cwd=self.dir,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
            **options,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def submit(self, script, *arguments, options=(), **variables):
        words = ["sbatch", "--parsable", "--output=log", *options, SCRIPTS / script, *arguments]
        return self.slurm(*words, env=os.environ | variables).stdout.strip()

    def log_of(self, job, status=0):
        def state():
            return self.slurm("scontrol", "show", "job", job).stdout

        wait_until(lambda: re.search("JobState=(COMPLETED|FAILED)", state()), pause=0.1)
        log = (self.dir / "log").read_text()
        self.assertIn(f" ExitCode={status}:0", state(), log)
        return log

    def test_cpu_nodes(self):
        self.a[-1] = 0
        self.save("a.npy", self.a)
        log = self.log_of(self.submit("cpu.sbatch", *INVERT), status=1)
        self.assertIn("on: 4 ranks of 1 thread, cpu\n", log)
        self.assertRegex(*messages(log), "1 of 100000 matrices failed: 99999")
        self.assert_close(self.load("x.npy")[:-1], np.linalg.inv(self.a[:-1]))

    def test_ranks_stay_within_the_cores_that_slurm_gave_them(self):
        for options, threads in ((["-N2", "-n2"], [1, 1]), (["-N1", "-n2"], [1, 1])):
            srun = ("srun", "--mpi=pmix", "--wait=30", *options)
            text = self.slurm("env", "SLURM_PMIX_FENCE=ring", *srun, SHOAL, "info").stdout
            self.assertEqual([int(count) for count in re.findall(r"threads (\d+)", text)], threads)
        log = self.log_of(self.submit("cpu.sbatch", "info", options=["--ntasks-per-node=1"]))
        self.assertEqual(log.count(f"threads {min(2, len(os.sched_getaffinity(0)))}"), 2, log)

    def test_every_script_chooses_the_fence_that_holds_ranks_back(self):
        program = self.dir / "fence"
        program.write_text('#!/bin/sh\necho "fence $SLURM_PMIX_FENCE" >&2\necho speed: 1\n')
        program.chmod(0o755)
        options = ["--nodes=1", "--ntasks-per-node=1", "--gpus-per-node=1", "--cpus-per-task=1"]
        for script in SCRIPTS.glob("*.sbatch"):
            job = self.submit(script.name, options=options, SHOAL=str(program))
            self.assertIn("fence ring\n", self.log_of(job), script.name)
            (self.dir / "log").unlink()

    def test_mpirun_inside_a_job(self):
        text = self.slurm("salloc", "-N2", "-n4", os.environ["MPIEXEC"], SHOAL, *INVERT).stdout
        self.assertIn("on: 4 ranks of 1 thread", text)

    def test_srun_without_a_plugin_runs_no_copies(self):
        done = self.slurm("srun", "-N2", "-n4", SHOAL, *INVERT, status=2)
        self.assertRegex(*messages(done.stderr), "one of 4 tasks.*pmix")
        self.assertEqual(list(self.contents()), ["a.npy"])

    def test_the_scaling_sweep(self):
        log = self.log_of(self.submit("scaling.sbatch", "inverse", "--count", 4000))
        self.assertRegex(log, r"\n\| 1 \| 2 \| \d+ \| 100% \|\n\| 2 \| 4 \| \d+ \| \d+% \|\n")

    def test_a_job_requeues_itself_until_it_is_done(self):
        self.shoal("inverse", "a.npy", "-o", "unbroken.npy")
        job = self.submit("requeue.sbatch", *INVERT, "--memory", "400K", "--checkpoint", 0)
        wait_until(self.recorded_blocks)
        self.slurm("scancel", "--signal=USR1", job)
        log = self.log_of(job)
        self.assertRegex(log, r"(?s)stopped on request.*0 failed, resumed at \d+%\n")
        self.assertEqual(self.contents()["x.npy"], self.contents()["unbroken.npy"])

    @unittest.skipUnless("SHOAL_SIMULATED" in os.environ, "the build has no CUDA")
    def test_each_rank_takes_its_own_simulated_gpu(self):
        options = ["--gpus-per-node=2", "--ntasks-per-node=2", "--cpus-per-task=1"]
        job = self.submit(
            "gpu.sbatch", "info", options=options, SHOAL=os.environ["SHOAL_SIMULATED"]
        )
        self.assertEqual(re.findall(r"cuda:(\d) \(simulated", self.log_of(job)), list("0101"))
