"""layers.py [ROOT]: checks every #include against the table in docs/architecture.md."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

MANUAL = "docs/architecture.md"
PUBLIC = "include/shoal"
SUFFIXES = {".c", ".h", ".cpp", ".hpp", ".cu", ".cuh"}
INCLUDE = re.compile(r'\s*#\s*(?:include|define\s+HWY_TARGET_INCLUDE)\s*[<"]([^>"]+)')
# The headers of the libraries that the table names.
LIBRARIES = {
    "CUDA": r"cu(?!char)|nccl|nv|thrust/|driver_types|vector_types|library_types",
    "Highway": r"hwy/",
    "fmt": r"fmt/",
    "Kokkos": r"Kokkos",
}
OPS_HEADERS = "the ops' public headers"


def read_table(root: Path) -> dict[str, tuple[str, str]]:
    """What each folder holds and what it may use, in the table's order and words."""
    rows = re.findall(r"^\| `(\S+)/` \|(.*)\|(.*)\|$", (root / MANUAL).read_text(), re.MULTILINE)
    return {folder: (holds, uses.strip()) for folder, holds, uses in rows}


def usable(folder: str, rule: str, folders: list[str]) -> set[str]:
    named = set(re.findall(r"`(\w+)`", rule))
    other_words = re.sub(rf"`\w+`|,|\band\b|{OPS_HEADERS}", "", rule).strip()
    if named <= set(folders):
        if other_words == "":
            return named | {folder}
        if other_words == "All of the above":
            return set(folders[: folders.index(folder) + 1])
        if other_words == "All but":
            return set(folders) - named
    sys.exit(f"{MANUAL}: cannot tell what {folder}/ may use from '{rule}'")


def includes(root: Path, folder: str) -> Iterator[tuple[Path, str, str]]:
    """Each file, a place in it, and the header there: from the root if it is the project's."""
    for path in sorted((root / folder).rglob("*")):
        lines = path.read_text().splitlines() if path.suffix in SUFFIXES else []
        for number, line in enumerate(lines, 1):
            if match := INCLUDE.match(line):
                places = (base / match[1] for base in (path.parent, root, root / "include"))
                own = (os.path.relpath(place, root) for place in places if place.is_file())
                yield path, f"{path.relative_to(root)}:{number}", next(own, match[1])


def implementer(root: Path, header: str, folders: list[str]) -> str | None:
    """The first folder that is named after a public header, or has a source that is."""
    name = Path(Path(header).relative_to(PUBLIC).parts[0]).stem
    for folder in folders:
        if name == folder or any((root / folder / own).exists() for own in (name, f"{name}.cpp")):
            return folder
    return None


def faults_of_folder(root: Path, folder: str, rule: str, folders: list[str]) -> Iterator[str]:
    allowed = usable(folder, rule, folders)
    for _, place, header in includes(root, folder):
        if header.startswith(PUBLIC):
            owner = implementer(root, header, folders)
            if owner is None or (owner == "solvers" and OPS_HEADERS in rule):
                continue
        elif (root / header).is_file():
            owner = Path(header).parts[0]
        else:
            if re.match(LIBRARIES["Kokkos"], header):
                yield f"{place}: compiled code may not use Kokkos, but includes {header}"
            continue
        if owner not in allowed:
            yield f"{place}: {folder}/ may not use {owner}/, but includes {header}"


def faults_of_public_headers(root: Path, holds: str) -> Iterator[str]:
    banned = re.search(r"with no (.+) types\. Only `(\S+)` include (\w+)", holds)
    if banned is None:
        sys.exit(f"{MANUAL}: cannot tell what public headers may include from '{holds}'")
    names, excepted, optional = banned.groups()
    for path, place, header in includes(root, PUBLIC):
        is_excepted = path.match(excepted)
        if header.startswith(PUBLIC):
            if Path(header).match(excepted) and not is_excepted:
                yield f"{place}: only {excepted} may include {header}"
        elif (root / header).is_file():
            yield f"{place}: a public header may not include {header}, which is not installed"
        else:
            for library in re.split(r", | or ", names) + ([] if is_excepted else [optional]):
                if re.match(LIBRARIES[library], header):
                    yield f"{place}: this header may not use {library}, but includes {header}"


def main() -> None:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else ".").resolve()
    table = read_table(root)
    faults = list(faults_of_public_headers(root, table.pop(PUBLIC)[0]))
    for folder, (_, rule) in table.items():
        if not (root / folder).is_dir():
            faults.append(f"{MANUAL}: there is no folder {folder}/")
        faults += faults_of_folder(root, folder, rule, list(table))
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
