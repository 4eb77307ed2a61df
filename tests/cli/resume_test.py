"""Stopping on a signal, and carrying on."""

import datetime
import json
import os
import signal
from pathlib import Path

import numpy as np
from support import SLOWLY, ProgramTest, header, job, messages, raw_npy

INVERT = ("inverse", "a.npy", "-o", "x.npy", "--status", "s.npy")
VERSION_1 = Path(__file__).with_name("resume_version_1.json")


class Resume(ProgramTest):
    def setUp(self):
        super().setUp()
        self.a = self.invertible((100000, 4, 4))
        self.save("a.npy", self.a)

    def unbroken(self, *arguments, status=0):
        """The summary and the files of a run, after which its outputs are removed."""
        before = self.contents()
        summary = self.summary(*arguments, status=status)
        after = self.contents()
        for name in after.keys() - before.keys():
            (self.dir / name).unlink()
        return summary, after

    def test_stops_on_changing_numbers_of_ranks_add_up_to_an_unbroken_run(self):
        self.a[::7] = 0
        self.save("a.npy", self.a)
        arguments = [*INVERT, "--check", "--resume"]
        expected, files = self.unbroken(*arguments, status=1)
        reached = 0
        for ranks, number in ((None, signal.SIGTERM), (3, signal.SIGUSR1), (2, signal.SIGUSR1)):
            output, errors = self.stop(*arguments, "--json", ranks=ranks, number=number)
            self.assertRegex(*messages(errors), r"stopped on request at \d+%.*--resume")
            summary = json.loads(output)
            self.assertAlmostEqual(summary["resumed_at"], reached)
            self.assertTrue(reached < summary["reached"] < 1 and not summary["complete"], summary)
            reached = summary["reached"]
            self.assertFalse({"x.npy", "s.npy"} & self.contents().keys())
        summary = self.summary(*arguments, "--threads", 2, ranks=5, status=1)
        self.assertEqual(self.contents(), files)
        for key in ("failures", "first_failures", "worst_residual"):
            self.assertEqual(summary[key], expected[key])

    def test_a_signal_to_one_rank_stops_all(self):
        with self.running(*INVERT, *SLOWLY, ranks=3) as process:
            os.kill(process.pids[1], signal.SIGTERM)
        self.assertEqual(process.returncode, 75)

    def test_mpirun_that_is_told_to_end_takes_its_ranks_along_and_loses_no_work(self):
        _, files = self.unbroken(*INVERT)
        for number in signal.SIGTERM, signal.SIGINT:
            with self.running(*INVERT, *SLOWLY, "--resume", ranks=2) as process:
                recorded = self.recorded_blocks()
                process.send_signal(number)
            self.assertNotEqual(process.returncode, 0)
            self.assertNotIn("x.npy", self.contents())
            self.assertGreaterEqual(self.recorded_blocks(), recorded)
        self.assertGreater(self.summary(*INVERT, "--resume", ranks=2)["resumed_at"], 0)
        self.assertEqual(self.contents(), files)

    def test_killed_runs_are_resumed(self):
        _, files = self.unbroken(*INVERT)
        for ranks, victim in ((None, 0), (None, 0), (None, 0), (3, 0), (2, 1)):
            with self.running(*INVERT, *SLOWLY, "--resume", ranks=ranks) as process:
                os.kill(process.pids[victim], signal.SIGKILL)
            self.assertNotIn(process.returncode, (0, 75))
            self.assertNotIn("x.npy", self.contents())
        self.assertGreater(self.summary(*INVERT, "--resume", ranks=2)["resumed_at"], 0)
        self.assertEqual(self.contents(), files)

    def test_a_job_is_resumed(self):
        self.a[[5, -1]] = 0
        self.save("a.npy", self.a)
        text = job(("inverse", ["a"], "y", 'status = "z"'), ("add", ["y", 1], "x"), outputs="xz")
        arguments = ["run", self.save("job.toml", text)]
        _, files = self.unbroken(*arguments, status=1)
        _, errors = self.stop(*arguments, ranks=2)
        self.assertIn("job.toml:4: inverse: 1 of 100000 matrices failed: 5 ", errors)
        self.save("other.toml", text.replace(b"1]", b"2]"))
        self.assert_refused(["run", "other.toml", "--resume"], "the job file's digest was")
        self.save("other.toml", text + b'[[step]]\nop = "sum"\ninputs = "x"\noutputs = "_"')
        self.assert_refused(["run", "other.toml", "--resume"], "is now held whole")
        (self.dir / "other.toml").unlink()
        done = self.shoal(*arguments, "--resume", status=1)
        self.assertIn("inverse, since resuming: 1 of", done.stderr)
        self.assertIn("2 steps, resumed at", done.stdout)
        self.assertRegex(done.stderr, "failed: 99999 .*\n.*1 failed before the job was resumed")
        self.assertEqual(self.contents(), files)

    def test_generate_is_resumed_in_less_memory(self):
        arguments = ["generate", "--shape", "7,30011,4,4", "-o", "x.npy", "--seed", 3]
        _, files = self.unbroken(*arguments)
        self.stop(*arguments, ranks=2)
        self.assert_refused([*arguments[:-1], 4, "--resume"], "--seed was 3, but is now 4")
        self.shoal(*arguments, "--resume", "--memory", "5K")
        self.assertEqual(self.contents(), files)

    def test_in_place_is_resumed_but_never_done_twice(self):
        os.rename(self.dir / "a.npy", self.dir / "x.npy")
        arguments = ["inverse", "x.npy", "-o", "x.npy"]
        self.stop(*arguments)
        self.assert_same(self.load("x.npy"), self.a)
        self.shoal(*arguments, "--resume")
        self.assert_close(self.load("x.npy"), np.linalg.inv(self.a))
        self.assert_refused([*arguments, "--resume"], "may already hold the result")

    def test_other_options_or_inputs_are_refused_and_nothing_is_lost(self):
        self.stop(*INVERT)
        for arguments, cause in [
            ([*INVERT, "--singular", "exact"], "--singular was not given, but is now exact"),
            ([*INVERT, "--dtype", "float32"], "--dtype"),
            ([*INVERT, "--check"], "--check"),
            (INVERT[:-2], "--status was given"),
            ([*INVERT[:-1], "t.npy"], "t.npy.shoal-partial is missing"),
            (["matmul", "a.npy", "a.npy", "-o", "x.npy"], "it is from 'shoal inverse'"),
        ]:
            self.assert_refused([*arguments, "--resume"], cause)
        before = (self.dir / "a.npy").stat()
        self.save("a.npy", 2 * self.a)
        os.utime(self.dir / "a.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assert_refused([*INVERT, "--resume"], "input a's time of last change", ranks=2)
        self.assertIn("starting again", self.shoal(*INVERT).stderr)
        self.assert_close(self.load("x.npy"), np.linalg.inv(2 * self.a))
        self.assertEqual(sorted(self.contents()), ["a.npy", "s.npy", "x.npy"])

    def test_damaged_leftovers_are_refused(self):
        self.stop(*INVERT)
        path = self.dir / "x.npy.shoal-resume"
        text = path.read_text()
        for change, cause in [
            ({"version": 2}, "version 2 of the format"),
            ({"format": "other"}, "not a resume record"),
            ({"block": [0]}, "damaged"),
            ({"block": [1] * 9}, "damaged"),
            ({"finished": [[0, 10**9]]}, "damaged"),
            ({"finished": "all"}, "damaged"),
            ({"failures": -1}, "damaged"),
            ({"failures": 1, "first_failures": [[0, 99]]}, "damaged"),
            ({"failures": 1, "first_failures": [[0, 0]]}, "damaged"),
            ({"failures": 1, "first_failures": [[-1, 1]]}, "damaged"),
            ({"failures": 1, "first_failures": [[0, 2**32 + 1]]}, "damaged"),
            ({"failures": 2**63 - 1, "first_failures": [[i, 1] for i in range(8)]}, "damaged"),
            ({"failures": 4e20}, "damaged"),
            ({"finished": [[0, 1.5]]}, "damaged"),
            ({"finished": [[2, 1]]}, "damaged"),
            ({"finished": [[-(2**63), 2**63 - 1]]}, "damaged"),
            ({"more": [{}] * 10**5}, "damaged"),
            ({"token": "0" * 16}, "from another run"),
        ]:
            path.write_text(json.dumps(json.loads(text) | change))
            self.assert_refused([*INVERT, "--resume"], cause)
        deep = text.replace('"version":1', '"version":' + "[" * 10**6 + "]" * 10**6)
        for broken in ("", text[:-9], deep):
            path.write_text(broken)
            self.assert_refused([*INVERT, "--resume"], "x.npy.shoal-resume: it is damaged")
        os.truncate(path, 2**26 + 1)
        self.assert_refused([*INVERT, "--resume"], "more than the limit of 67108864 bytes")
        path.write_text(text)
        os.truncate(self.dir / "x.npy.shoal-partial", 5000)
        self.assert_refused([*INVERT, "--resume"], "cut short")

    def test_a_stored_record_of_version_1_past_2_to_the_31_matrices(self):
        """Sparse files stand for what the record calls finished: all but two blocks of 4096."""
        count, block = 2**31 + 5000, 4096
        path = self.dir / self.save("a.npy", raw_npy(header((count, 1, 1), "<f4").rjust(118)))
        os.truncate(path, 128 + 4 * count)
        open_blocks = np.r_[block : 2 * block, 2**31 + block : count]
        a = np.load(path, "r+")
        a[open_blocks] = 4
        a[-2] = 0
        a.flush()
        record = json.loads(VERSION_1.read_text())
        seconds, nanoseconds = divmod(path.stat().st_ctime_ns, 10**9)
        changed = datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)
        record["terms"]["input a's time of last change"] = f"{changed:%F %T}.{nanoseconds:09} UTC"
        self.save("x.npy.shoal-resume", json.dumps(record).encode())
        for i, name in enumerate(("x.npy.shoal-partial", "s.npy.shoal-partial")):
            self.save(name, f"unfinished shoal output {i} of {record['token']}".encode())
            os.truncate(self.dir / name, 128 + 4 * count)

        done = self.shoal(*INVERT, "--resume", ranks=2, status=1)
        self.assertIn(f"2 of {count} matrices failed: 9 (non-finite), {count - 2} (", done.stderr)
        x, status = np.load(self.dir / "x.npy", "r"), np.load(self.dir / "s.npy", "r")
        self.assert_same(x[open_blocks].ravel(), np.float32([0.25] * 4998 + [np.nan, 0.25]))
        self.assertEqual(list(status[-3:]), [0, 1, 0])
        self.assertFalse(x[[block - 1, 2 * block, 2**31 + block - 1]].any())
