"""Has abidiff compare tg's libraries with those of a release.

The symbols are compared on the libraries themselves. Their types need debug information, which is
slow to make and differs between compilers. So they are compared on two stubs that declare each of
the release's functions, one with its headers and one with today's.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

# abidiff's exit status is a set of bits. The lowest two say that it could not compare.
COULD_NOT_COMPARE = 3
QUALIFIERS = re.compile(r"(.*\))((?: const)?)((?: &&?)?)")


def differences(*arguments: str | Path) -> str:
    """What abidiff finds to be changed or removed. Additions are allowed."""
    command = ["abidiff", "--no-default-suppression", "--no-added-syms", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode & COULD_NOT_COMPARE:
        sys.exit(f"{' '.join(command)} failed:\n{result.stdout}{result.stderr}")
    return result.stdout if result.returncode else ""


def functions_of(record: Path) -> dict[str, str]:
    """Each function's symbol, and its signature."""
    found = ElementTree.parse(record).findall("elf-function-symbols/elf-symbol")
    symbols = [symbol.attrib["name"] for symbol in found]
    signatures = subprocess.check_output(["c++filt"], input="\n".join(symbols), text=True)
    return dict(zip(symbols, signatures.replace("[abi:cxx11]", "").splitlines(), strict=True))


def split_call(call: str) -> tuple[str, str]:
    """The name and the parameters of "name(parameters)". Either may hold parentheses."""
    depth = 0
    for position in reversed(range(len(call))):
        depth += {")": 1, "(": -1}.get(call[position], 0)
        if depth == 0:
            return call[:position], call[position + 1 : -1]
    raise ValueError(f"{call} is no call")


def declaration(symbol: str, signature: str) -> str:
    """A variable whose type has the function's result, class and parameters."""
    match = QUALIFIERS.fullmatch(signature)
    if match is None:
        raise ValueError(f"{signature} is no function")
    name, parameters = split_call(match[1])
    scope, _, member = name.rpartition("::")
    owner = scope.rpartition("::")[2]
    arguments = "(std::declval<A>()...)"
    if owner.islower():  # Namespaces are in lower case, and classes are not.
        kind = f"decltype({name}{arguments}) (*)(A...)"
    elif member.lstrip("~") == owner:
        kind = f"void (*)({scope}*, A...)"
    else:
        receiver = f"std::declval<{scope}{match[2]}{match[3] or '&'}>()"
        kind = f"decltype({receiver}.{member}{arguments}) (*)({scope}*, A...)"
    return (
        f"template <typename... A> using Of{symbol} = {kind};\n"
        f"Of{symbol}<{parameters}> stub{symbol};\n"
    )


def build_stub(compiler: str, source: Path, headers: list[Path], output: Path) -> Path:
    command = [compiler, "-std=c++20", "-g", "-shared", "-fPIC", "-fno-access-control", "-w"]
    is_clang = "clang" in subprocess.check_output([compiler, "--version"], text=True)
    command.append("-fstandalone-debug" if is_clang else "-femit-class-debug-always")
    command += [f"-I{folder}" for folder in headers]
    if subprocess.run([*command, source, "-o", output]).returncode != 0:
        sys.exit(f"the release's functions are not all declared in {headers[0]}")
    return output


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", required=True)
    parser.add_argument("--frozen", type=Path, required=True, help="the release's folder")
    parser.add_argument("--headers", type=Path, nargs="+", required=True, help="today's")
    parser.add_argument("--libraries", type=Path, nargs="+", required=True, help="today's")
    arguments = parser.parse_args()

    report = ""
    functions: dict[str, str] = {}
    for library in arguments.libraries:
        record = arguments.frozen / f"{library.name.partition('.')[0]}.abi"
        report += differences("--no-architecture", record, library)
        functions |= functions_of(record)

    included = arguments.frozen / "include"
    headers = [path.relative_to(included) for path in sorted(included.glob("tg/**/*.hpp"))]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "stub.cpp")
        source.write_text(
            # That one is all inline, and needs DLPack.
            "".join(f"#include <{name}>\n" for name in headers if name.stem != "dlpack")
            + "".join(declaration(*function) for function in functions.items())
        )
        report += differences(
            "--leaf-changes-only",
            build_stub(arguments.compiler, source, [included], Path(folder, "old.so")),
            build_stub(arguments.compiler, source, arguments.headers, Path(folder, "new.so")),
        )
    print(report or f"{len(functions)} functions are as in {arguments.frozen.name}")
    return 1 if report else 0


if __name__ == "__main__":
    sys.exit(main())
