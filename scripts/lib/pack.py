"""Packs a build for scripts/bundle. Usage: pack.py BUILD_DIRECTORY ARCHIVE"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[2]
MOST_BYTES = 50 << 20
# These belong to the node: the C library, which must match its loader, and NVIDIA's.
NODES_OWN = re.compile(
    r"(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|util|resolv)|"
    r"lib(cuda|cudart|cublas|cublasLt|cusolver|cusparse|nvJitLink|nccl|nvidia-.*))\.so"
)
# Ranks on one node need none of Open MPI's plugins for networks, schedulers, files or OpenSHMEM.
UNUSED_PLUGINS = re.compile(
    r"_(ucx|uct|ofi|openib|psm2?|usnic|slurm|flux|jsm|gridengine|netlink|monitoring|treematch|"
    r"io|fs|fbtl|fcoll|sharedfp|osc|atomic|memheap|scoll|spml|sshmem|dbg)[_.]"
)


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def libraries_of(binary: Path) -> dict[str, Path]:
    listing = output_of("ldd", binary)
    if not all(map(NODES_OWN.match, re.findall(r"(\S+) => not found", listing))):
        sys.exit(f"{binary} lacks a library:\n{listing}")
    return {name: Path(path) for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing)}


class Bundle:
    def __init__(self, build: Path, root: Path) -> None:
        self.build = build
        self.root = root
        text = (build / "CMakeCache.txt").read_text()
        self.cache: dict[str, str] = dict(re.findall(r"^(\w+):\w+=(.*)$", text, re.MULTILINE))

    def add_binary(self, source: Path, name: str) -> None:
        """Adds its libraries too, and makes each find the others without LD_LIBRARY_PATH."""
        target = self.root / name
        if target.exists():
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
        target.chmod(0o755)
        libraries = os.path.relpath(self.root / "lib", target.parent)
        output_of("strip", "--strip-unneeded", target)
        output_of("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{libraries}", target)
        for soname, path in libraries_of(source).items():
            if "simulated" in soname:
                sys.exit(f"{source} uses the simulated device, which must not pass for a GPU")
            if not NODES_OWN.match(soname):
                self.add_binary(path, f"lib/{soname}")

    def add_programs(self) -> None:
        programs = self.programs_of_tests() | {"bin/shoal", "benchmarks/gpu/shoal_gpu_race"}
        targets = {Path(path).name for path in programs} - {"shoal"}
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
        command = ["cmake", "--build", str(self.build), "--parallel", jobs, "--target"]
        subprocess.run([*command, "shoal_cli", *sorted(targets)], check=True)
        for path in sorted(programs):
            self.add_binary(self.build / path, f"bin/{Path(path).name}")

    def add_open_mpi(self) -> None:
        launcher = Path(self.cache["MPIEXEC_EXECUTABLE"]).resolve()
        if launcher.name != "orterun":
            sys.exit(f"the bundle takes Open MPI 4's launcher, but this build uses {launcher}")
        self.add_binary(launcher, "bin/mpirun")
        # A process that starts MPI without a launcher runs this.
        self.add_binary(launcher.with_name("orted"), "bin/orted")
        listing = output_of(launcher.with_name("ompi_info"), "--path", "all", "--parsable")
        paths = dict(re.findall(r"^path:(\w+):(.*)$", listing, re.MULTILINE))
        shutil.copytree(paths["pkgdatadir"], self.root / "share/openmpi")
        for plugin in Path(paths["pkglibdir"]).glob("*.so"):
            if not UNUSED_PLUGINS.search(plugin.name):
                self.add_binary(plugin, f"lib/openmpi/{plugin.name}")
                if pmix := libraries_of(plugin).get("libpmix.so.2"):
                    for part in (pmix.resolve().parent / "pmix").glob("*.so"):
                        self.add_binary(part, f"lib/pmix/{part.name}")

    def relocate(self, word: str) -> str:
        """One word of a test's command or environment, quoted for the bundle's shell."""
        if word == self.cache["MPIEXEC_EXECUTABLE"]:
            return "mpirun"
        if word == self.cache.get("SHOAL_PYTHON"):
            return "python3"
        if word.startswith(f"{self.build}/"):
            word = f"{SOURCE}/bin/{Path(word).name}"
        return '"$bundle"'.join(
            shlex.quote(part) if part else "" for part in word.split(str(SOURCE))
        )

    def gpu_tests(self) -> list[Any]:
        listing = output_of("ctest", "--test-dir", self.build, "-L", "^gpu$", "--show-only=json-v1")
        return list(json.loads(listing)["tests"])

    def programs_of_tests(self) -> set[str]:
        """CTest lists no command until its program is built, so this reads CTest's own input."""
        names = {test["name"] for test in self.gpu_tests()}
        programs = set()
        for listing in self.build.rglob("CTestTestfile.cmake"):
            for name, words in re.findall(r"add_test\([=[]*([^]\s]+)(.*)", listing.read_text()):
                if name in names:
                    programs.update(re.findall(rf'"{re.escape(str(self.build))}/([^"]+)"', words))
        return programs

    def add_tests(self) -> None:
        """Writes one script for each test that CTest labels `gpu`."""
        for folder in ("tests/cli", "examples/job"):
            shutil.copytree(SOURCE / folder, self.root / folder)
        for test in self.gpu_tests():
            properties = {each["name"]: each["value"] for each in test["properties"]}
            settings = (setting.partition("=") for setting in properties.get("ENVIRONMENT", []))
            lines = [f"export {key}={self.relocate(value)}" for key, _, value in settings]
            lines.append("exec " + " ".join(map(self.relocate, test["command"])))
            (self.root / "tests" / f"{test['name']}.sh").write_text("\n".join(lines) + "\n")


def main(build: Path, archive: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Bundle(build, Path(scratch, "shoal-bundle"))
        shutil.copytree(SOURCE / "scripts/bundled", bundle.root)
        shutil.copy(SOURCE / "cmake/local-mpi.env", bundle.root)
        bundle.add_open_mpi()
        bundle.add_programs()
        bundle.add_tests()
        archive.parent.mkdir(parents=True, exist_ok=True)
        output_of("tar", "-czf", archive, "--owner=0", "--group=0", "-C", scratch, bundle.root.name)
    size = archive.stat().st_size
    print(f"{archive}: {size / 2**20:.1f} MiB")
    if size > MOST_BYTES:
        sys.exit(f"that is more than {MOST_BYTES >> 20} MiB; build for fewer GPU architectures")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
