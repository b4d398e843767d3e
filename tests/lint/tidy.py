"""Runs clang-tidy on every core: tidy.py BUILD_FOLDER FILE...

Most of clang-tidy's time goes on the standard headers, so the sources of one folder are
checked together as one unit. Those that do not compile together are checked again apart. Headers
are checked through the sources that include them.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

Flags = tuple[str, ...]

# A name that a source declares in its namespace, where another source's could clash with it.
DECLARATION = re.compile(
    r"^(?:(?:class|struct|enum class|using) (\w+)(?= *[{=:]( |$))|\w[^(=\n]* (\w+)(?:\(| =|\[|\{))",
    re.MULTILINE,
)
COMPILE_ERROR = re.compile(r"^(\S+?):\d+:\d+: error: .*\[clang-diagnostic-error\]$", re.MULTILINE)


@dataclass
class Unit:
    flags: Flags
    sources: list[Path]


def built_flags(build: Path) -> dict[Path, Flags]:
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(entry["file"]).resolve()] = tuple(words[1 : words.index("-o")])
    return flags


def declared_names(source: Path) -> set[str]:
    return {kind or other for kind, _, other in DECLARATION.findall(source.read_text())}


def join(flags: Flags, sources: list[Path]) -> list[Unit]:
    """Few units, in none of which two sources seem to declare the same name."""
    units: list[tuple[set[str], Unit]] = []
    for source in sources:
        names = declared_names(source)
        for taken, unit in units:
            if taken.isdisjoint(names):
                taken.update(names)
                unit.sources.append(source)
                break
        else:
            units.append((names, Unit(flags, [source])))
    return [unit for _, unit in units]


def run_clang_tidy(unit: Unit) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as joined:
        joined.writelines(f'#include "{source}"  // NOLINT\n' for source in unit.sources)
        joined.flush()
        target = joined.name if len(unit.sources) > 1 else str(unit.sources[0])
        command = ["clang-tidy-22", "--quiet", "--config-file=.clang-tidy", target, "--"]
        return subprocess.run([*command, *unit.flags], capture_output=True, text=True, check=False)


def check(unit: Unit) -> bool:
    result = run_clang_tidy(unit)
    broken = {Path(name) for name in COMPILE_ERROR.findall(result.stdout)}
    if broken and len(unit.sources) > 1:
        apart = [source for source in unit.sources if source in broken]
        if len(apart) in (0, len(unit.sources)):
            apart = unit.sources[::2]
        rest = [source for source in unit.sources if source not in apart]
        return check(Unit(unit.flags, apart)) & check(Unit(unit.flags, rest))
    if result.returncode:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def lacks_headers(source: Path, flags: Flags) -> bool:
    command = ["clang++-22", "-M", *flags, str(source)]
    return subprocess.run(command, capture_output=True, check=False).returncode != 0


def main() -> int:
    built = built_flags(Path(sys.argv[1]))
    plain = ("-std=c++20", *(f"-I{Path(name).resolve()}" for name in ("include", "src", "tests")))
    folders: dict[tuple[Path, Flags], list[Path]] = defaultdict(list)
    for source in sorted(Path(name).resolve() for name in sys.argv[2:] if name.endswith(".cc")):
        if source not in built and lacks_headers(source, plain):
            print(f"skipped {source}: the stage that builds it has its headers, and checks it")
        else:
            folders[source.parent, built.get(source, plain)].append(source)
    units = [unit for (_, flags), sources in folders.items() for unit in join(flags, sources)]
    units.sort(key=lambda unit: -len(unit.sources))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(check, units))) else 1


if __name__ == "__main__":
    sys.exit(main())
