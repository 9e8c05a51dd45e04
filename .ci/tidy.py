"""Runs clang-tidy on sources, with those of one folder and one set of flags as one unit.

Most of clang-tidy's time goes into reading headers, and a unit reads them once. Whatever a unit
complains of is checked again with the file alone, and only that verdict counts.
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

Flags = tuple[str, ...]

ROOT = Path(__file__).resolve().parent.parent
MAX_UNIT = 24
# For sources that the build does not compile: they use the installed headers alone.
PUBLIC_FOLDERS = ("core/include", "plugin_api/include", "plugin_api/sdk/include")
INCLUDED = re.compile(r'^#include "(.+)"', re.MULTILINE)
FINDING = re.compile(r"^(/.+?):\d+:\d+: (?:fatal )?error: .*\[(.+)\]$", re.MULTILINE)


def read_flags(build: Path) -> dict[Path, Flags]:
    """The flags of each source that the build compiles, without those that name its own files."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        file = Path(entry["file"])
        sources = INCLUDED.findall(file.read_text()) if file.parent.name == "Unity" else [file]
        for source in sources:
            flags[Path(source).resolve()] = tuple(words[1 : words.index("-o")])
    return flags


def public_flags(source: Path) -> Flags:
    standard = "-std=c99" if source.suffix == ".c" else "-std=c++20"
    return (standard, "-Wall", *(f"-I{ROOT / folder}" for folder in PUBLIC_FOLDERS))


def tidy(source: Path, flags: Flags) -> str:
    """What clang-tidy complains of; empty if nothing."""
    command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(source)]
    command += ["--", *flags, "-Wno-error", "-Wno-unknown-warning-option"]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == 0:
        return ""
    return result.stdout + result.stderr or f"{source}: clang-tidy gave {result.returncode}"


def tidy_unit(sources: list[Path], flags: Flags) -> list[str]:
    if len(sources) == 1:
        return [tidy(sources[0], flags)]
    with tempfile.NamedTemporaryFile("w", suffix=sources[0].suffix) as unit:
        unit.writelines(f'#include "{source}"  // NOLINT\n' for source in sources)
        unit.flush()
        output = tidy(Path(unit.name), flags)
    if not output:
        return []
    findings = FINDING.findall(output)
    if findings and all(check != "clang-diagnostic-error" for _, check in findings):
        named = {Path(file) for file, _ in findings}
        if named <= set(sources):
            return [tidy(source, flags) for source in sorted(named)]
    half = len(sources) // 2
    return tidy_unit(sources[:half], flags) + tidy_unit(sources[half:], flags)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a configured build")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()

    known = read_flags(arguments.build)
    groups: dict[tuple[Path, Flags], list[Path]] = {}
    for source in map(Path.resolve, arguments.sources):
        flags = known.get(source) or public_flags(source)
        groups.setdefault((source.parent, flags), []).append(source)
    units = [
        (sources[start : start + MAX_UNIT], flags)
        for (_, flags), sources in groups.items()
        for start in range(0, len(sources), MAX_UNIT)
    ]
    units.sort(key=lambda unit: -len(unit[0]))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        outputs = pool.map(lambda unit: tidy_unit(*unit), units)
        complaints = [text for texts in outputs for text in texts if text]
    print(*dict.fromkeys(complaints), sep="\n", end="")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
