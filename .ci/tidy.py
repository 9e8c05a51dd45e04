"""Runs clang-tidy on sources, with those of one folder and one target as one unit.

Most of clang-tidy's time goes into reading headers, and a unit reads them once.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PUBLIC_FOLDERS = (
    "core/include",
    "core/models/include",
    "core/onnx/include",
    "plugin_api/include",
    "plugin_api/sdk/include",
)
INCLUDED = re.compile(r'^#include "(.+)"', re.MULTILINE)


class Unit(NamedTuple):
    folder: Path
    target: str
    flags: tuple[str, ...]


def read_units(build: Path) -> dict[Path, Unit]:
    """The unit of each source that the build compiles."""
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        output = words.index("-o")
        target = words[output + 1].partition(".dir/")[0]
        file = Path(entry["file"])
        names = INCLUDED.findall(file.read_text()) if file.parent.name == "Unity" else [file]
        for source in (Path(name).resolve() for name in names):
            units[source] = Unit(source.parent, target, tuple(words[1:output]))
    return units


def lone_unit(source: Path) -> Unit:
    """For a source that the build does not compile, and that uses the installed headers alone."""
    standard = "-std=c99" if source.suffix == ".c" else "-std=c++20"
    includes = (f"-I{ROOT / folder}" for folder in PUBLIC_FOLDERS)
    return Unit(source.parent, source.name, (standard, "-Wall", '-DTG_VERSION=""', *includes))


def tidy(unit: Unit, sources: list[Path]) -> bool:
    """Whether clang-tidy is content. If not, it prints why."""
    with tempfile.NamedTemporaryFile("w", suffix=sources[0].suffix) as file:
        file.writelines(f'#include "{source}"  // NOLINT\n' for source in sources)
        file.flush()
        command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", file.name]
        command += ["--", *unit.flags, "-Wno-error", "-Wno-unknown-warning-option"]
        result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"clang-tidy fails on {unit.folder}:\n{result.stdout}{result.stderr}", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a configured build")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()

    known = read_units(arguments.build)
    work: dict[Unit, list[Path]] = {}
    for source in map(Path.resolve, arguments.sources):
        work.setdefault(known.get(source) or lone_unit(source), []).append(source)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        verdicts = list(pool.map(tidy, work.keys(), work.values()))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
