"""reorder, fill, arange and linspace, against NumPy."""

import itertools

import numpy as np
from support import ProgramTest

BLOCKS = {"nchwxc": 3, "ncxhwx": 5, "nchw8c": 8, "nchw16c": 16, "nc4hw4": 4}


def stored(images, form, padding=0):
    """`images` is (N, C, spatial...)."""
    if form not in BLOCKS:
        return np.moveaxis(images, 1, -1 if form == "nhwc" else 1)
    count, channels, *spatial = images.shape
    block = BLOCKS[form]
    padded = np.full((count, -(-channels // block), block, *spatial), padding, images.dtype)
    for channel in range(channels):
        padded[:, channel // block, channel % block] = images[:, channel]
    blocks = np.moveaxis(padded, 2, -1)
    return blocks.swapaxes(0, 1) if "chw" not in form else blocks


class Layouts(ProgramTest):
    def reorder(self, images, source, target, *more, order="C", ranks=None):
        options = ["--from", source, "--to", target, "--channels", images.shape[1], *more]
        if target in ("nchwxc", "ncxhwx"):
            options += ["--block", BLOCKS[target]]
        x = np.array(stored(images, source, padding=99), order=order)
        self.assert_same(
            self.compute("reorder", x, options=options, ranks=ranks), stored(images, target)
        )

    def written(self, *arguments, ranks=None):
        self.shoal(*arguments, "-o", "x.npy", "--memory", "16K", ranks=ranks)
        return self.load("x.npy")

    def test_reorder_between_formats(self):
        forms = ["nchw", "nhwc", *BLOCKS]
        shapes = itertools.cycle([(3, 6, 5, 7), (2, 17, 9), (1, 3, 2, 3, 4), (4, 8), (0, 5, 2)])
        dtypes = itertools.cycle(["f4", "u1", "c16", "i2"])
        for source, step in itertools.product(range(len(forms)), (1, 5)):
            pair = forms[source], forms[(source + step) % len(forms)]
            with self.subTest(pair):
                images = self.rng.integers(1, 90, next(shapes)).astype(next(dtypes))
                self.reorder(images, *pair, "--check")

    def test_reorder_an_image_larger_than_memory(self):
        images = self.random((2, 6, 90, 101), np.float32)
        self.reorder(images, "nchw", "nc4hw4", "--memory", "32K", ranks=3)
        self.reorder(images, "nc4hw4", "nhwc", "--memory", "32K", order="F")

    def test_reorder_refusals(self):
        arguments = ["reorder", self.save("a.npy", np.ones((2, 3, 5, 4))), "-o", "x.npy"]
        for options, cause in [
            (["--from", "nc4hw4"], "channels is 0, but must be from 5 to 8"),
            (["--from", "nchw8c", "--channels", 24], "nchw8c has no blocks of 4"),
            (["--channels", 2], "channels is 2, but a.npy has shape (2, 3, 5, 4), and so 3"),
            (["--to", "nchwxc"], "block is 0, but nchwxc needs a positive one"),
            (["--to", "nc4hw4", "--block", 8], "block is 8, but nc4hw4 has no such blocks"),
        ]:
            self.assert_refused([*arguments, *options], cause)

    def test_fill_takes_the_dtype_of_its_value(self):
        for text, value in ("-7", -7), ("2.0", 2.0), ("1-2j", 1 - 2j), ("nan", np.nan):
            result = self.written("fill", "--shape", "70,3,41", "--value", text)
            self.assert_same(result, np.full((70, 3, 41), value))
        result = self.written("fill", "--shape", "0,2", "--value", 1, "--dtype", "bool")
        self.assert_same(result, np.ones((0, 2), bool))

    def test_ranges_do_not_depend_on_chunks_or_ranks(self):
        large = 2**62 + 1
        result = self.written("arange", "--start", large, "--stop", large - 9000, "--step", -2)
        self.assert_same(result, large - 2 * np.arange(4500))
        result = self.written("arange", "--shape", "3,5003", "--step", 0.1, ranks=2)
        self.assert_same(result, (0.1 * np.arange(15009)).reshape(3, 5003))
        ends = ["linspace", "--shape", 9801, "--start", -1, "--stop", 0.3]
        self.assert_same(self.written(*ends, ranks=3), np.linspace(-1, 0.3, 9801))
        result = self.written(*ends, "--no-endpoint", "--dtype", "float32")
        self.assert_same(result, np.linspace(-1, 0.3, 9801, endpoint=False, dtype=np.float32))

    def test_range_refusals(self):
        for arguments, cause in [
            (["arange"], "needs --stop or --shape"),
            (["arange", "--stop", 3, "--shape", 3], "excludes"),
            (["arange", "--stop", 3, "--step", 0], "the step is 0"),
            (["arange", "--stop", 200, "--dtype", "int8"], "int8 cannot hold the number 199"),
            (["arange", "--shape", 9, "--step", 1e38, "--dtype", "float32"], "float32 cannot"),
            (["linspace", "--shape", 3, "--stop", "inf"], "from 0 to inf is not finite"),
            (["fill", "--shape", 2, "--value", -(2**63) - 1], "that int64 holds"),
            (["fill", "--shape", 0, "--value", 0.5, "--dtype", "int32"], "cannot hold"),
        ]:
            self.assert_refused([*arguments, "-o", "x.npy"], cause)
