"""Files as NumPy and other programs write them."""

import io
import os
import re
import resource
from pathlib import Path

import numpy as np
from support import ProgramTest, header, raw_npy

A = np.array([[[2.0, 1], [0, 4]], [[0, 1], [8, 0]]])


class Npy(ProgramTest):
    def test_fortran_order(self):
        content = raw_npy(header((3, 2), fortran=True), np.arange(6.0).tobytes())
        result = self.compute("matmul", content, np.eye(2))
        self.assert_same(result, np.array([[0.0, 3], [1, 4], [2, 5]]))

    def read_calls(self, *arguments):
        def so_far():  # Linux adds a child's calls to its parent's when it ends.
            return int(re.search(r"syscr: (\d+)", counters.read_text())[1])

        counters = Path("/proc/self/io")
        if not counters.exists():
            self.skipTest("this kernel does not count system calls")
        before = so_far()
        self.shoal(*arguments, "-o", "out.npy", "--threads", 1)
        return so_far() - before

    def test_a_short_fortran_order_batch_is_read_in_few_calls(self):
        for batch in ((37,), (3, 7), (2, 1, 9)):
            with self.subTest(batch=batch):
                a = np.asfortranarray(self.random((*batch, 4000, 150)), np.float32)
                names = self.save("a.npy", a), self.save("x.npy", np.eye(150, dtype=a.dtype)[-1])
                self.assertLess(self.read_calls("matvec", *names, "--dtype", "complex128"), 20000)
                self.assert_same(self.load("out.npy"), a[..., -1].astype(complex))

    def test_a_status_file_does_not_make_chunks_outgrow_the_cache(self):
        self.save("a.npy", self.invertible((800, 64, 64)))
        plain = self.read_calls("inverse", "a.npy")
        self.assertGreater(self.read_calls("inverse", "a.npy", "--status", "s.npy"), plain - 10)

    def test_header_versions(self):
        for version in (1, 2, 3):
            stream = io.BytesIO()
            np.lib.format.write_array(stream, A, version=(version, 0))
            self.assert_same(self.compute("inverse", stream.getvalue()), np.linalg.inv(A))

    def test_headers_are_read_as_numpy_reads_them(self):
        plain = header((2, 2, 2))
        for text in (
            plain[:-1].ljust(501) + "\n",
            plain.replace("'", '"'),
            plain.replace("2,", "2L,"),
            plain.replace("<f8", "=f8"),
            plain.replace("<f8", "f8"),
            "{'shape':(2,2,2,),'fortran_order':False,'descr':'<f8'}",
            "{ 'descr' : '<f8' ,\r\n\t'fortran_order' : False , 'shape' : ( 2 , 2 , 2 ) }  \n",
        ):
            with self.subTest(text=text):
                result = self.compute("inverse", raw_npy(text, A.tobytes()))
                self.assert_same(result, np.linalg.inv(self.load("in0.npy")))

    def test_bytes_after_the_array_are_ignored(self):
        content = raw_npy(header(A.shape), A.tobytes())
        self.assert_same(self.compute("inverse", content + content), np.linalg.inv(A))

    def test_one_axis_and_eight(self):
        self.assert_same(self.compute("matvec", A[0], np.array([1.0, 2])), np.array([4.0, 8]))
        a = A.reshape(1, 1, 2, 1, 1, 1, 2, 2)
        self.assert_same(self.compute("inverse", np.asfortranarray(a)), np.linalg.inv(a))

    def test_the_output_is_what_numpy_would_save_in_any_locale(self):
        a = self.random((2621, 1))
        self.save("a.npy", a)
        self.save("one.npy", [[1.0]])
        environment = {**os.environ, "LC_ALL": "en_US.UTF-8"}
        self.shoal("matmul", "a.npy", "one.npy", "-o", "c.npy", env=environment)
        self.assertEqual(self.contents()["c.npy"], self.contents()["a.npy"])

    def test_files_past_2_to_the_31_bytes_in_bounded_memory(self):
        count, n = 2**18 + 3, 32
        a = np.lib.format.open_memmap(self.dir / "a.npy", "w+", np.float64, (count, n, n))
        self.assertGreater(a.nbytes, 2**31)
        a[-1] = self.random((n, n))  # The rest of the file is a hole.
        a.flush()
        self.save("b.npy", np.eye(n))
        self.shoal("matmul", "a.npy", "b.npy", "-o", "c.npy", ranks=2)
        c = np.load(self.dir / "c.npy", mmap_mode="r")
        self.assertEqual(c.shape, a.shape)
        self.assert_same(c[-2:], a[-2:])
        self.assertFalse(c[:4].any())
        peak_kib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        self.assertLess(peak_kib * 1024, a.nbytes / 4)
