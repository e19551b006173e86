"""The folders and variables that the environment's toolchain needs in a sandbox, for the portal to offer."""

from __future__ import annotations

import itertools
import json
import os
import re
import shlex
import subprocess
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from . import toolchain

BEFORE = "GRIDCHALLENGE_BEFORE"  # The names of the variables that were set before the preamble ran.
ALWAYS_SHOWN = re.compile(r"/(usr|s?bin|lib(32|64)?|etc/(alternatives|java[^/]*|crypto-policies))(/.*)?")
NEVER_SHOWN = re.compile(
    r"/(etc|var|var/(lib|tmp)|tmp|home|scratch|work|mnt|srv)?|/(proc|sys|dev|run|var/(run|spool|log))(/.*)?"
    r"|/etc/(slurm|munge|ssh|pbs|condor|sssd|krb5|grid-security|gridchallenge).*"
)
PRIVATE_IN_A_HOME = re.compile(r"\.[^/]*|\.local/share|\.(ssh|gnupg|config|aws|globus)/.*")
# These count even if a login's default modules set them.
KNOWN = re.compile(r"MKLROOT|TBBROOT|(ONEAPI|I_MPI|NVHPC)_ROOT|\w*LICENSE_(FILE|SERVER)|(PE|CRAY|CRAYPE)_\w+")
# The module systems' own records, and what only a person at a terminal needs.
USELESS = re.compile(
    r"_.*|LMOD_.*|MODULE.*|LOADEDMODULES.*|\w+_modshare|EBDEVEL.*|FPATH|MANPATH|INFOPATH|SHLVL|PS[0-9]"
    r"|LC_.*|LANG"
)
LOGIN_IN_A_URL = re.compile(r"://[^/\s]*@")
MOST_LINKED = 150  # Files whose libraries are looked up.


def report(work_folder: Path, variables: Sequence[str] = ()) -> dict[str, list[str]]:
    """Further variables are looked for only where the portal has set BEFORE."""
    found = needed_paths(work_folder, variables)
    if BEFORE in os.environ:
        variables = needed_variables(os.environ[BEFORE].split(), found[0])
        found = needed_paths(work_folder, variables)
    paths, withheld = ([str(path) for path in each] for each in found)
    return {"paths": paths, "withheld": withheld, "variables": list(variables)}


def needed_variables(before: Collection[str], paths: Sequence[Path] = ()) -> list[str]:
    """Those that the preamble set, that toolchains are known to read, or that point into `paths`."""
    passed = toolchain.environment()
    return sorted(
        name
        for name, value in os.environ.items()
        if (name not in before or KNOWN.fullmatch(name) or _is_inside(Path(value), paths))
        and not (name in passed or USELESS.fullmatch(name) or LOGIN_IN_A_URL.search(value))
        and not toolchain.why_withheld(name)
    )


def needed_paths(work_folder: Path, variables: Sequence[str] = ()) -> tuple[list[Path], list[Path]]:
    """The installations to show, and those that are needed but would show private files too."""
    used = [path for _, path in toolchain.used(lambda path: None if _is_always_shown(path) else path)]
    used += [*_named_by(variables), *_wrapped()]
    used += _linked([path for path in used if not _is_always_shown(path.resolve())])
    private = [work_folder.resolve(), *_hidden_data(work_folder)]
    shown, withheld = set(), set()
    for path in {place for one in used for place in _places(one) if not _is_always_shown(place)}:
        # A licence file is shown without its folder.
        is_lone = path.is_file() and not set(path.parts[-4:-1]) & set(toolchain.PARTS_OF_A_PREFIX)
        is_lone = is_lone and not (os.access(path, os.X_OK) or ".so" in path.name)
        widest_first = [path] if is_lone else [toolchain.installation(path), _folder(path)]
        if safe := next((one for one in widest_first if not _is_private(one, private)), None):
            shown.add(safe)
        else:
            withheld.add(widest_first[-1])
    return sorted(path for path in shown if not _is_inside(path.parent, shown)), sorted(withheld)


def _named_by(variables: Sequence[str]) -> Iterator[Path]:
    """Installations and licence files. A variable may as well name a folder of data, which stays hidden."""
    for name, value in toolchain.environment(variables).items():
        for path in map(Path, filter(os.path.isabs, value.split(":")) if name != "PATH" else ()):
            is_software = path.name in toolchain.PARTS_OF_A_PREFIX or any(
                os.path.isdir(path / part) for part in toolchain.PARTS_OF_A_PREFIX
            )
            is_wanted = is_software or "LICENSE" in name or name.startswith(toolchain.TUNING_PREFIXES)
            if is_wanted and name not in toolchain.SEARCH_PATHS and os.path.exists(path):
                yield path


def _wrapped() -> Iterator[Path]:
    """The compiler, headers and libraries that MPI's wrapper adds."""
    with suppress(ValueError):
        said = _output([*shlex.split(os.environ.get("MPICC", "mpicc")), "-show"])
        yield from map(Path, filter(os.path.exists, re.findall(r"(?:^|\s)\"?(?:-[IL]\"?)?(/[^\s\"]+)", said)))


def _linked(used: Sequence[Path]) -> list[Path]:
    """The libraries that these programs and folders load. Spack and Cray find theirs by no variable."""
    files = [path for path in used if path.is_file() and os.access(path, os.X_OK)]
    prefixes = sorted({toolchain.installation(path) for path in used})
    for pattern in ("libexec/gcc/*/*/cc1", "lib*/libmpi*.so", "lib*/*.so", "lib*/*/*.so"):
        for prefix in prefixes:
            with suppress(OSError):
                files += itertools.islice(prefix.glob(pattern), MOST_LINKED // 5)
    said = _output(["ldd", *list(dict.fromkeys(map(str, files)))[:MOST_LINKED]]) if files else ""
    return [Path(name) for name in set(re.findall(r"\s(/\S+) \(0x", said))]


def _places(path: Path) -> Iterator[Path]:
    """The path, each link on the way from it, and where it really lies."""
    for _ in range(40):
        yield Path(os.path.normpath(path)) if os.path.exists(os.path.normpath(path)) else path.resolve()
        if not path.is_symlink():
            break
        path = path.parent / os.readlink(path)
    yield path.resolve()


def _hidden_data(work_folder: Path) -> Iterator[Path]:
    for record in work_folder.glob("cache/data/*/hidden.json"):
        with suppress(OSError, ValueError, KeyError):
            yield Path(json.loads(record.read_bytes())["path"]).resolve()


def _is_private(path: Path, private: Sequence[Path]) -> bool:
    real, home = path.resolve(), Path.home().resolve()
    if NEVER_SHOWN.fullmatch(str(real)) or _is_inside(real, private):
        return True
    if any(one.is_relative_to(real) for one in (home, *private)):
        return True
    if real.is_relative_to(home):
        return bool(PRIVATE_IN_A_HOME.fullmatch(str(real.relative_to(home))))
    return real.parent == Path("/home") or any(os.path.lexists(real / name) for name in (".ssh", ".bashrc"))


def _is_always_shown(path: Path) -> bool:
    return bool(ALWAYS_SHOWN.fullmatch(str(path)))


def _is_inside(path: Path, folders: Collection[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _folder(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _output(argv: list[str]) -> str:
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=40, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace")
