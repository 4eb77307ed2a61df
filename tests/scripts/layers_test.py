"""The check of which folder uses which, on a small tree under the project's own table."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
MANUAL = "docs/architecture.md"
FILES = """include/shoal/op.hpp include/shoal/inverse.hpp include/shoal/catalogue.hpp
    include/shoal/kokkos.hpp include/shoal/distributed/ops.hpp src/a.hpp solvers/inverse.cpp
    solvers/a.hpp runtime/catalogue.cpp distributed/a.hpp cli/a.hpp bindings/a.hpp tests/a.hpp"""


def check(changes):
    """The messages, if the check fails."""
    files = dict.fromkeys(FILES.split(), "") | {MANUAL: (ROOT / MANUAL).read_text()} | changes
    with tempfile.TemporaryDirectory() as tree:
        for name, text in files.items():
            Path(tree, name).parent.mkdir(parents=True, exist_ok=True)
            Path(tree, name).write_text(text)
        command = [sys.executable, ROOT / "scripts/lib/layers.py", tree]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else None


class Layers(unittest.TestCase):
    def test_what_the_table_allows_passes(self):
        allowed = {
            "solvers/b.cpp": '#include "src/a.hpp"\n#include <hwy/highway.h>',
            "distributed/b.cpp": '#include "shoal/inverse.hpp"',
            "cli/b.cpp": '#include "distributed/a.hpp"',
            "bindings/b.cpp": '#include "shoal/catalogue.hpp"',
            "include/shoal/kokkos.hpp": "#include <Kokkos_Core.hpp>",
        }
        self.assertIsNone(check(allowed))

    def test_each_breach_is_named(self):
        breaches = [
            ("src/b.cpp", '"solvers/a.hpp"', "src/ may not use solvers/"),
            ("src/cuda/c.cu", '"../../solvers/a.hpp"', "src/ may not use solvers/"),
            ("src/d.cpp", '"shoal/inverse.hpp"', "src/ may not use solvers/"),
            ("src/e.cpp", "<Kokkos_Core.hpp>", "compiled code may not use Kokkos"),
            ("solvers/b.cpp", "<shoal/catalogue.hpp>", "solvers/ may not use runtime/"),
            ("runtime/b.cpp", '"shoal/distributed/ops.hpp"', "runtime/ may not use distributed/"),
            ("distributed/b.cpp", '"solvers/a.hpp"', "distributed/ may not use solvers/"),
            ("cli/b.cpp", '"bindings/a.hpp"', "cli/ may not use bindings/"),
            ("cli/c.cpp", '"tests/a.hpp"', "cli/ may not use tests/"),
            ("bindings/b.cpp", '"cli/a.hpp"', "bindings/ may not use cli/"),
            ("include/shoal/a.h", "<cuda_runtime.h>", "this header may not use CUDA"),
            ("include/shoal/b.hpp", "<hwy/base.h>", "this header may not use Highway"),
            ("include/shoal/c.hpp", "<fmt/core.h>", "this header may not use fmt"),
            ("include/shoal/d.hpp", "<Kokkos_Core.hpp>", "this header may not use Kokkos"),
            ("include/shoal/e.hpp", '"shoal/kokkos.hpp"', "only kokkos*.hpp may include"),
            ("include/shoal/f.hpp", '"src/a.hpp"', "a public header may not include src/a.hpp"),
        ]
        messages = check({name: f"\n#include {header}" for name, header, _ in breaches})
        for name, _, cause in breaches:
            self.assertIn(f"{name}:2: {cause}", messages)

    def test_the_rules_come_from_the_table(self):
        table = (ROOT / MANUAL).read_text()
        source = {"bindings/b.cpp": '#include "src/a.hpp"'}
        for rule, message in ("All but `src`", "may not use src/"), ("Some", "cannot tell"):
            self.assertIn(message, check(source | {MANUAL: table.replace("All but `cli`", rule)}))


if __name__ == "__main__":
    unittest.main()
