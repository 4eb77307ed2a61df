"""prepare.py DIRECTORY: writes each target's first corpus and dictionary, and the jobs' inputs."""

import io
import json
import re
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
# The variables that job.cpp's steps use. Empty arrays can have huge axes in a small file.
INPUTS = {
    "a": ((4, 3, 3), "f8"),
    "b": ((4, 3), "f4"),
    "c": ((3, 3), "c8"),
    "d": ((4, 3), "i8"),
    "e": ((3,), "u1"),
    "f": ((), "f2"),
    "g": ((2, 4, 5, 5), "f4"),
    "h": ((3, 4, 1, 2), "f4"),
    "i": ((1, 1, 2, 1, 1, 1, 3, 3), "?"),
    "j": ((2**28, 0), "i1"),
    "k": ((0, 2**55), "f4"),
    "l": ((2**27, 1, 0, 2**27), "f8"),
}
LARGE_NUMBERS = [str(2**bits - less) for bits in (31, 32, 56, 63, 64) for less in (0, 1)]


def npy_files():
    for version in (1, 0), (2, 0), (3, 0):
        for shape, dtype in [*INPUTS.values(), ((2,), ">c16"), ((1,), "U2"), ((1,), "f4,i2")]:
            stream = io.BytesIO()
            np.lib.format.write_array(stream, np.zeros(shape, dtype, "F"), version)
            yield stream.getvalue()


def records():
    stored = json.loads((ROOT / "tests/cli/resume_version_1.json").read_text())
    many = {"failures": 1000, "first_failures": [[i, 1 + i % 5] for i in range(8)]}
    other = {"terms": {"the command": "inverse"}, "block": [1, 64], "finished": [[3, 9], [0, 2]]}
    for change in {}, many, other | {"worst_residual": None}:
        yield json.dumps(stored | change, separators=",:").encode()


def jobs():
    inputs = ",".join(f"{name}='{name}.npy'" for name in INPUTS)
    yield f"inputs={{{inputs}}}\noutputs={{a='x.npy',d='y.npy'}}\n".encode()
    yield re.sub(rb"#.*", b"", (ROOT / "examples/job/least_squares.toml").read_bytes())


def write_target(directory, samples, syntax):
    """The dictionary has the samples' words too."""
    (directory / "corpus").mkdir(parents=True, exist_ok=True)
    words = {word.encode() for word in syntax.split() + LARGE_NUMBERS}
    for number, sample in enumerate(samples):
        (directory / f"corpus/sample{number}").write_bytes(sample)
        words.update(re.findall(rb"[A-Za-z_]\w+", sample))
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in sorted(words))
    (directory / "words").write_text("".join(f'"{word}"\n' for word in escaped))


work = Path(sys.argv[1])
write_target(work / "npy", npy_files(), "{ } ( ) , : ' \" L < > | = -1 O PK")
write_target(work / "record", records(), '[ ] { } [0,1], "":0, null true -1 0.5 1e300 -1e19')
write_target(work / "job", jobs(), "[[step]] [a.b] { } [] ''' \"\"\" true nan 0x1f 1979-05-27 1+2j")
for name, (shape, dtype) in INPUTS.items():
    np.save(work / f"job/{name}.npy", np.zeros(shape, dtype))
