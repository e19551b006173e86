"""The starter kit that participants download for a problem."""

import functools
from importlib import metadata
from pathlib import Path

from portal.contest.formats import kit_readme
from portal.contest.formats.local_check import fragments
from portal.contest.formats.local_check.settings import DATA_FOLDER, HARNESS_FOLDER, Case, DataSet, Settings
from portal.contest.formats.problems import manifests
from portal.contest.formats.problems.packages import Package, zip_files
from portal.contest.formats.scoring import Scoring
from testbed.schedulers.shapes import Shape

COMMAND = Path(__file__).with_name("local_check") / "command.py"
# What try.py imports, so that it reads, builds and scores an entry as the portal and the sites do.
LIBRARY_MODULES = (
    "accounts/formats/decoding.py",
    "accounts/formats/messages.py",
    "portal/contest/formats/deal_words.py",
    "portal/contest/formats/entries/*.py",
    "portal/contest/formats/local_check/*.py",
    "portal/contest/formats/ranking.py",
    "portal/contest/formats/scoring.py",
    "testbed/onsite/runner/building/java.py",
    "testbed/onsite/runner/building/recipes.py",
    "testbed/onsite/runner/judging/dealing.py",
)


def starter_kit(package: Package) -> bytes:
    """Return a zip with the package's public files, its statement, a local check and a README."""
    settings, public = _settings(package), published(package)
    files = {
        "README.md": kit_readme.write(package, settings, public).encode(),
        **public,
        "statement.md": f"# {package.title}\n\n{package.statement}".encode(),
        "try.py": COMMAND.read_bytes(),
        "try.lib": _library(),
        "try.json": settings.to_json(),
    }
    if settings.fragments and settings.example:  # So that a program can be run on the sample by hand.
        files[f"{settings.example[0]}/{fragments.OWNERS}"] = fragments.listed(
            [0] * len(package.sample_files())
        )
    return zip_files({f"{package.name}/{name}": content for name, content in files.items()})


def published(package: Package) -> dict[str, bytes]:
    """The package's files that participants get beside the statement, by their names in the kit."""
    answers = {one.name: one.answer for one in package.manifest.data}
    return {
        **package.public_files(),
        **package.statement_images(),
        **{f"{HARNESS_FOLDER}/{name}": content for name, content in package.harness_files().items()},
        **{one.answer: package.files[answers[one.name]] for one in _settings(package).data if one.answer},
    }


@functools.cache
def _library() -> bytes:
    """Return try.lib, a zip that Python can import from."""
    top = Path(__file__).parents[3]
    modules = [path for pattern in LIBRARY_MODULES for path in top.glob(pattern) if path != COMMAND]
    modules = [path.relative_to(top) for path in modules]
    files = {f"{folder}/__init__.py": b"" for path in modules for folder in path.parents[:-1]}
    files |= {str(path): (top / path).read_bytes() for path in modules}
    for file in metadata.files("webencodings") or ():
        if file.suffix == ".py" or file.name == "LICENSE":
            files[f"webencodings/{file.name}"] = file.read_binary()
    return zip_files(files)


def _settings(package: Package) -> Settings:
    manifest, harness, inputs = package.manifest, package.manifest.harness, package.manifest.inputs
    generator = package.public_name(manifest.programs.generator)
    answers_from = package.public_name(manifest.kit.answers_from)
    example = package.example_names()
    sites = 1 if manifest.shape.pool else manifest.shape.sites
    kinds = [*inputs.gate, *(case.input for case in manifest.cases if not case.name)]

    def case(name: str, shape: Shape, seconds: float, kind: str = "", data: str = "") -> Case:
        nodes, count = shape.nodes * sites, shape.count * sites
        return Case(name, seconds, count, shape.cpus * nodes, shape.gpus * nodes, kind, data)

    return Settings(
        build=manifest.build.model_dump(),
        languages=manifest.languages,
        hand_in=harness.hand_in if harness else [],
        harness_build=harness.build if harness else [],
        type=manifest.shape.type,
        sites=sites,
        environment=manifest.environment,
        stdin=inputs.stdin,
        file_name=inputs.file_name,
        output_file=inputs.output_file,
        example=list(example) if package.sample_files() else None,
        checker=package.public_name(manifest.programs.checker),
        generator=generator,
        answers_from=answers_from,
        scoring=Scoring.of(manifest).stored(),
        untimed=case("", package.shape, manifest.limits.seconds),
        kinds=kinds if generator and (answers_from or inputs.fragments) else [],
        cases=[
            case(one.name, one.shape, one.seconds, one.input, one.data.name if one.data else "")
            for one in manifest.cases
            if one.name
        ],
        data=[_data_set(one, manifest.data, has_generator=bool(generator)) for one in manifest.data],
        pool=manifest.shape.pool,
        fragments=inputs.fragments,
    )


def _data_set(data: manifests.DataSet, every: list[manifests.DataSet], *, has_generator: bool) -> DataSet:
    """A public data set's seed and answer are kept back too if a hidden one shares them."""
    if not data.public:
        return DataSet(data.name)
    hidden = [one for one in every if not one.public]
    can_make = (
        data.generate and has_generator and not any(one.generate and one.seed == data.seed for one in hidden)
    )
    has_answer = data.answer and not any(one.answer == data.answer for one in hidden)
    return DataSet(
        data.name,
        public=True,
        size_mb=data.size_mb,
        path=data.path,
        generate=data.generate if can_make else "",
        seed=data.seed if can_make else "",
        answer=f"{DATA_FOLDER}/{data.name}.answer" if has_answer else "",
    )
