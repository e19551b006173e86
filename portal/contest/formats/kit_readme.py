"""A starter kit's README: what to hand in, and what this kit can check."""

import shlex
import textwrap
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from portal.contest.formats.entries import sources
from portal.contest.formats.local_check.settings import DATA_FOLDER, HARNESS_FOLDER, DataSet, Settings
from portal.contest.formats.problems.packages import Package
from portal.contest.formats.scoring import Scoring
from testbed.onsite.runner.building import recipes


def write(package: Package, settings: Settings, files: Collection[str]) -> str:
    """`files` are the kit's, apart from those that every kit has."""
    sections = [
        [f"# Starter kit: {package.title}", *_first_steps(package, settings, files)],
        ["## What to hand in", *_hand_in(package, settings)],
        ["## How it is run", *_running(package, settings)],
        ["## Cases", *_cases(package, settings)] if settings.cases else [],
        ["## Data sets", _data_sets(package, settings)] if settings.data else [],
    ]
    blocks = [block for section in sections for block in section if block]
    return (
        "\n\n".join(block if block[0] in "#|" or "\n" in block else _wrapped(block) for block in blocks)
        + "\n"
    )


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 110, break_long_words=False, break_on_hyphens=False)


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def _listed(names: Sequence[str], last: str) -> str:
    *others, final = (f"`{name}`" for name in names)
    return f"{', '.join(others)} {last} {final}" if others else final


def _first_steps(package: Package, settings: Settings, files: Collection[str]) -> list[str]:
    start = next((name for name in files if PurePosixPath(name).with_suffix("").as_posix() == "start"), None)
    example, answer = package.example_names()
    calls = (
        "`generate KIND count`, `KIND fragment N` or `KIND answer`"
        if settings.fragments
        else "`generate KIND`"
    )
    purposes = {
        settings.answers_from: "A correct but slow program, which `try.py` gets its answers from",
        start: "A correct but slow entry to start from"
        if start == settings.answers_from
        else "An entry to start from",
        example: "A sample input",
        f"{example}/0": "The first of a sample input's fragments",
        answer: "Its answer",
        settings.generator: f"Makes inputs: {calls}, with any seed on stdin",
        settings.checker: "Decides whether an output is right, as the judge does",
    }
    does = "Builds your program"
    if settings.example or settings.kinds or any(one.answer for one in settings.data):
        how = "checks its output" if settings.checker else "compares its output with the answer, word by word"
        does += f", runs it and {how}"
    rows = [
        ("`try.py`", f"{does}. `--help` lists its options"),
        ("`try.lib`, `try.json`", "What `try.py` needs beside it"),
        *((f"`{name}`", purpose) for name, purpose in purposes.items() if name in files),
    ]
    if settings.hand_in:
        rows.append(
            (f"`{HARNESS_FOLDER}/`", "The code that yours is built with. The judge uses its own copy")
        )
    mine, copies = _own_copy(settings, start or settings.answers_from, files)
    commands = "\n".join(map(shlex.join, [*copies, ["python3", "try.py", mine]]))
    return [
        "Read `statement.md`, then write your program and try it. "
        "You need Python 3.9 or later and a compiler.",
        f"```sh\n{commands}\n```",
        "When it is right, upload it on the problem's page, or run "
        f"`gridchallenge submit {mine} --problem {package.name} --wait`.",
        _table(("File", "What it is"), rows),
    ]


def _own_copy(settings: Settings, slow: str | None, files: Collection[str]) -> tuple[str, list[list[str]]]:
    """What the participant will call their entry, and the commands that start it from the kit's files."""
    hand_in = settings.hand_in
    if len(hand_in) > 1:
        places = [PurePosixPath(slow or ".").parent, PurePosixPath(HARNESS_FOLDER)]
        found = {name: [str(at / name) for at in places if str(at / name) in files] for name in hand_in}
        folders = dict.fromkeys(str(PurePosixPath("mine", name).parent) for name in hand_in)
        copies = [["cp", paths[0], f"mine/{name}"] for name, paths in found.items() if paths]
        return "mine", [["mkdir", "-p", *folders], *copies]
    if hand_in:
        mine, stub = PurePosixPath(hand_in[0]).name, f"{HARNESS_FOLDER}/{hand_in[0]}"
        slow = slow or (stub if stub in files else None)
    else:
        mine = "solve" + (PurePosixPath(slow).suffix if slow else _suffixes(settings)[0])
    if mine in files:  # If it gives try.py its answers, changing it would change them too.
        return (f"my-{mine}", [["cp", mine, f"my-{mine}"]]) if mine == settings.answers_from else (mine, [])
    return mine, [["cp", slow, mine]] if slow else []


def _suffixes(settings: Settings) -> list[str]:
    """One for each language that an entry may be in."""
    allowed = ["java"] if settings.type == "java" else settings.languages or recipes.LANGUAGES.values()
    unfit = {"java"} if settings.type == "mpi" else set()
    if not settings.languages and not any(case.gpus for case in [settings.untimed, *settings.cases]):
        unfit.add("cuda")
    usual = {language: suffix for suffix, language in recipes.LANGUAGES.items()}
    return [usual[language] for language in dict.fromkeys(allowed) if language not in unfit]


def _hand_in(package: Package, settings: Settings) -> list[str]:
    if settings.hand_in:
        names, command = _listed(settings.hand_in, "and"), recipes.shown(settings.harness_build)
        how = (
            "The file may have another name" if len(settings.hand_in) == 1 else "Send a folder or an archive"
        )
        return [
            f"Hand in {names}. {how}, and nothing else is taken. The judge puts your code among the files of "
            f"`{HARNESS_FOLDER}/` and builds it with `{command}`, as `try.py` does."
        ]
    suffixes, build = _suffixes(settings), settings.build
    flags = [
        (
            sources.LANGUAGES[suffix],
            f"`{' '.join(build[language] + (build['libraries'] if language != 'rust' else []))}`",
        )
        for suffix in suffixes
        if (language := recipes.LANGUAGES[suffix]) in build
    ]
    build_files = ["Makefile", recipes.CMAKE_FILE, *([recipes.CARGO_FILE] if ".rs" in suffixes else [])]
    projects = (
        f", or a folder or archive with several sources or a {_listed(build_files, 'or')}" if flags else ""
    )
    return [
        f"An entry is one {_listed(suffixes, 'or')} file{projects}. `try.py` takes it as you would submit it."
        + (" Without a build file, sources are compiled with these flags:" if flags else ""),
        _table(("Language", "Flags"), flags) if flags else "",
    ]


def _running(package: Package, settings: Settings) -> list[str]:
    limits = package.manifest.limits
    who = "The harness" if settings.hand_in else "Your program"
    reads = "reads its input on stdin" if settings.stdin else "gets the input's path as its first argument"
    if settings.fragments:
        reads = "gets a folder as its argument, with its own fragments and the file `owners`"
    writes = (
        "writes its answer to the file that its last argument names"
        if settings.output_file
        else "prints its answer"
    )
    timed = (
        "The time that counts is the one that the harness reports."
        if settings.scoring["clock"] == "harness"
        else "The whole run is timed."
    )
    variables = [f"{name}={value}" for name, value in settings.environment.items()]
    environment = f" It runs with {_listed(variables, 'and')}." if variables else ""
    own_limits = any(
        (case.seconds, case.memory_mb) != (limits.seconds, limits.memory_mb)
        for case in package.manifest.cases
    )
    return [
        f"{who} {reads}, and {writes}. {timed}{environment}",
        f"The judge allows a run {limits.seconds} s, {limits.memory_mb} MB of memory, {limits.processes} "
        f"processes or threads, and {limits.output_kb} KB of printed output"
        f"{', unless its case has other limits' if own_limits else ''}. "
        "`try.py` applies only the time limit, and its times are those of your own machine.",
        _processes(package, settings),
    ]


def _processes(package: Package, settings: Settings) -> str:
    shape, sites = package.shape, settings.sites
    if settings.pool:
        return _pool(package, settings)
    if shape.type == "single" and sites == 1:
        return ""
    if shape.type == "mpi":
        how = "You need an MPI, such as MPICH, to try it."
        if not settings.hand_in:
            how += (
                " It is built with `mpicc`, `mpicxx` or `mpif90`, which a Makefile finds in `CC`, `CXX` and"
                " `FC`. Have one rank give the answer."
            )
    else:
        how = (
            "Each finds its number, from 0, in `GRIDCHALLENGE_RANK`, and how many there are in "
            "`GRIDCHALLENGE_SIZE`. "
        ) + (
            "Their addresses are in `GRIDCHALLENGE_PEERS`, and only what rank 0 prints counts."
            if sites > 1
            else "What they print is joined in that order."
        )
    where = f" at each of {sites} sites" if sites > 1 else ""
    return (
        f"{'On untimed inputs, an' if settings.cases else 'An'} entry runs as {shape}{where}. The limits on "
        f"memory and processes are for each node. {how} `try.py` starts all the processes on your machine."
    )


def _pool(package: Package, settings: Settings) -> str:
    deal = " --deal cyclic" if settings.fragments else ""
    timed = f" The timed input is `{settings.kinds[-1]}`." if settings.kinds and not settings.cases else ""
    return (
        "An entry runs as one process on each node that it takes from the pool on the problem's page: one "
        f"node, unless you submit it with, say, `--site A:2 --site B{deal}`. To try that on your machine, "
        f"give `try.py` `--ranks 3{deal}`. Each process finds its number in `GRIDCHALLENGE_RANK` and all "
        "their addresses in `GRIDCHALLENGE_PEERS`, and only what rank 0 prints counts. The limits on memory "
        f"and processes are for each node.{timed}"
    )


def _cases(package: Package, settings: Settings) -> list[str]:
    scoring = Scoring.of(package.manifest)
    rows = [
        (
            f"`{case.name}`",
            f"The data set `{case.data.name}`" if case.data else f"`{case.input}`",
            case.shape,
            f"{case.seconds} s, {case.memory_mb} MB",
            case.weight,
        )
        for case in package.manifest.cases
    ]
    columns = 5 if any(case.weight != 1 for case in scoring.cases) else 4
    ranked = f"An entry must pass every case, and is ranked by the {scoring.method} of their times."
    makes = any(case.kind for case in settings.cases)
    if makes and not settings.generator:
        tried = "This kit has no generator, so `try.py` can't make the cases' inputs."
    elif makes and not (settings.answers_from or settings.fragments):
        tried = "`try.py` times the cases, but has no answers to check them by. `--case NAME` tries just one."
    elif makes or any(one.public for one in settings.data):
        tried = (
            "`try.py` runs a case in its shape, as far as your machine allows. `--case NAME` tries just one."
        )
    else:
        tried = ""
    return [
        f"{ranked if len(rows) > 1 else ''} {tried}".strip(),
        _table(("Case", "Input", "Runs as", "Limits", "Weight")[:columns], [row[:columns] for row in rows]),
    ]


def _data_sets(package: Package, settings: Settings) -> str:
    declared = {one.name: one for one in package.manifest.data}

    def about(data: DataSet) -> str:
        if not data.public:
            return "It is hidden, so only the judge can try it"
        if data.generate:
            where = f"`try.py` makes it in `{DATA_FOLDER}/`"
        elif declared[data.name].is_uploaded:
            fetch = f"gridchallenge data download {package.name} {data.name}"
            where = f"Fetch it with `{fetch}`, and name it with `--data {data.name}=PATH`"
        else:
            origin = f"It is at `{data.path}` on the sites" if data.path else "The sites make it"
            where = f"{origin}. If you have a copy, name it with `--data {data.name}=PATH`"
        answer = f" Its answer is `{data.answer}`." if data.answer else ""
        return f"{where}.{answer} Up to {data.size_mb:,} MB; checksum `{declared[data.name].sha256}`"

    return _table(("Data set", "How to try it"), [(f"`{one.name}`", about(one)) for one in settings.data])
