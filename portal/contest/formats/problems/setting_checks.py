"""Find the settings of a manifest that are each well formed, but can't be run or would mislead.

A check is left out if it rests on a setting that couldn't be read, since its complaint might be false.
"""

from collections import Counter
from collections.abc import Iterator

from portal.contest.formats.entries import sources
from portal.contest.formats.problems.manifest_reading import Reading, suggestion
from portal.contest.formats.problems.manifests import FILE_NAME
from testbed.onsite.runner.sandbox import toolchain
from testbed.schedulers.shapes import Shape

SIZES = ("count", "nodes", "cpus", "gpus")
SITES_VARIABLES = {
    *toolchain.SEARCH_PATHS,
    *toolchain.CHOICES,
    *("HOME", "TMPDIR", "LD_PRELOAD", "CUDA_VISIBLE_DEVICES"),
}
SITES_PREFIXES = ("GRIDCHALLENGE_", "PMI_", "HYDRA_")


def mistakes(reading: Reading) -> list[str]:
    of_runs = (_shapes, _across_sites, _fragments, _inputs)
    checks = (_names, *of_runs, _data_sets, _score, _harness, _languages, _environment)
    return [f"{FILE_NAME}: {mistake}" for check in checks for mistake in check(reading)]


def unused_data_sets(reading: Reading) -> Iterator[str]:
    """These stop no run, so only a new package is refused for them. A public one may be for practice runs."""
    used = {case.data for case in reading.manifest.case}
    for index, one in enumerate(reading.manifest.data):
        is_unused = one.name and not one.public and one.name not in used
        if is_unused and reading.has_read("case.data", ("data", index, "public")):
            yield (
                f"{FILE_NAME}: {reading.name('data', index)} is hidden and used by no case. "
                f'Give a [[case]] data = "{one.name}", or remove it.'
            )


def _names(reading: Reading) -> Iterator[str]:
    for section in ("case", "data"):
        names = [one.name for one in getattr(reading.manifest, section)]
        for index, name in enumerate(names):
            if name and name in names[:index]:
                yield (
                    f"{reading.name(section, index, 'name')} is {name!r}, as is that of "
                    f"{reading.name(section, names.index(name))}. Give each its own."
                )


def _shapes(reading: Reading) -> Iterator[str]:
    manifest = reading.manifest
    if not reading.has_read("shape"):
        return
    own = manifest.shape.at_each_site
    if found := list(_shape(reading, own, "shape")):
        yield from found
        return  # The cases would repeat these.
    for index, case in enumerate(manifest.cases if manifest.case else ()):
        if case.shape != own and reading.has_read(*(("case", index, size) for size in SIZES)):
            found += _shape(reading, case.shape, reading.name("case", index))
    yield from found
    if found or not reading.has_read(*(f"case.{size}" for size in SIZES)):
        return
    # One job measures everything, and it asks for the most CPUs that are named.
    if cpus := manifest.job_shape.cpus:
        for index, case in enumerate(manifest.cases):
            if not case.shape.cpus:
                yield (
                    f"{reading.name('case', index, 'cpus')} must be set. Other settings make the job ask for "
                    f"{cpus} CPUs, so this case would not get a whole node."
                )
        if not own.cpus and own.per_node > cpus:
            yield f"shape.cpus must be set: the cases' {cpus} are too few for its {own.per_node} processes."


def _shape(reading: Reading, shape: Shape, name: str) -> Iterator[str]:
    manifest = reading.manifest
    if shape.type == "single" and shape.count != 1:
        yield f'{name}.count must be 1 when shape.type is "single".'
        return
    if shape.why_invalid:
        yield f"{'[shape]' if name == 'shape' else name} can't be run. {shape.why_invalid}"
        return
    if 0 < shape.cpus < shape.per_node:
        yield f"{name}.cpus is {shape.cpus}, too few for {shape.per_node} processes on a node."
    if manifest.limits.processes < shape.per_node and reading.has_read("limits.processes"):
        yield f"limits.processes is too low for the {shape.per_node} processes on a node of {name}.count."


def _across_sites(reading: Reading) -> Iterator[str]:
    manifest, shape = reading.manifest, reading.manifest.shape
    if not shape.has_peers:
        return
    kind = "with a pool" if shape.pool else "on several sites"
    why = "shape.pool is true" if shape.pool else f"shape.sites is {shape.sites}"
    counts = (1, shape.nodes) if shape.pool else (shape.nodes,)
    if reading.has_read("shape") and (shape.type in ("mpi", "java") or shape.count not in counts):
        yield (
            f"a problem {kind} has one process on each node. shape.type must be "
            '"single" or "multiple", and shape.count the same as shape.nodes.'
        )
    unsupported = {
        "[harness]": manifest.harness,
        "[[data]]": manifest.data,
        "inputs.output_file": manifest.inputs.output_file,
    }
    for setting, value in unsupported.items():
        if value:
            yield f"{setting} can't be used across sites, and {why}."
    for index, case in enumerate(manifest.case):
        for size in SIZES:
            if shape.pool and size in ("count", "nodes") and getattr(case, size):
                yield f"{reading.name('case', index, size)} can't be set with a pool, where entries choose."
            elif getattr(case, size) not in (None, getattr(shape, size)) and reading.has_read(
                f"shape.{size}"
            ):
                yield (
                    f"{reading.name('case', index, size)} can't differ from shape.{size}. Across sites, "
                    "cases may differ only in their input, limits, work and weight."
                )


def _fragments(reading: Reading) -> Iterator[str]:
    manifest = reading.manifest
    if not manifest.inputs.fragments:
        limits = reading.given.get("limits")
        for name in ("input_mb", "generate_seconds"):
            if isinstance(limits, dict) and name in limits and reading.has_read("inputs.fragments"):
                yield f"limits.{name} has no effect without inputs.fragments."
        return
    unsupported = {"inputs.stdin": manifest.inputs.stdin}
    if not manifest.shape.has_peers:  # Otherwise these are refused already.
        unsupported |= {
            "[harness]": bool(manifest.harness),
            "[[data]]": bool(manifest.data),
            "inputs.output_file": bool(manifest.inputs.output_file),
        }
        if manifest.job_shape.type != "single" and reading.has_read("shape"):
            yield (
                'inputs.fragments needs shape.type = "single", or else shape.pool or shape.sites, '
                "which run one process on each node."
            )
    for setting, is_set in unsupported.items():
        if is_set:
            yield f"{setting} can't be used with inputs.fragments."


def _inputs(reading: Reading) -> Iterator[str]:
    manifest = reading.manifest
    if manifest.inputs.stdin and manifest.shape.type == "mpi":
        yield "inputs.stdin can't be used when shape.type is \"mpi\". Let the ranks read the input's file."
    users = ["inputs.gate"] if manifest.inputs.gate else []
    if not manifest.case and reading.has_read("case"):
        users.append("inputs.ranked")
    for index, case in enumerate(manifest.case):
        if case.input and case.data:
            yield f"{reading.name('case', index)} has both input and data. Keep one of them."
        if not case.data and reading.has_read(("case", index, "data")):
            users.append(reading.name("case", index))
    users += [
        reading.name("data", index, "generate") for index, one in enumerate(manifest.data) if one.generate
    ]
    if users and not manifest.programs.generator and reading.has_read("programs.generator"):
        yield f"programs.generator is missing, and {users[0]} needs it."


def _data_sets(reading: Reading) -> Iterator[str]:
    manifest = reading.manifest
    names = [one.name for one in manifest.data]
    for index, case in enumerate(manifest.case):
        if case.data and case.data not in names and reading.has_read("data.name"):
            hint = suggestion(case.data, names) or " Describe it under [[data]]."
            yield f"{reading.name('case', index, 'data')} names {case.data!r}, which is not a data set.{hint}"
    published = {one.sha256 for one in manifest.data if one.public and one.sha256}
    for index, one in enumerate(manifest.data):
        name = reading.name("data", index)
        is_hidden = not one.public and reading.has_read(("data", index, "public"))
        if one.path and one.generate:
            yield f"{name} has both path and generate. Keep one of them."
        if one.seed and not one.generate and reading.has_read(("data", index, "generate")):
            yield f"{name}.seed has no effect without generate."
        if is_hidden and one.sha256 in published:
            yield f"{name}.sha256 is that of a public data set, so this one would not be hidden."


def _score(reading: Reading) -> Iterator[str]:
    manifest, unit = reading.manifest, reading.manifest.score.unit
    if unit and not manifest.case and reading.has_read("case"):
        yield "score.unit needs a [[case]] with work, since a score is work divided by seconds."
    for index, case in enumerate(manifest.case):
        if unit and case.work is None and reading.has_read(("case", index, "work")):
            yield f"{reading.name('case', index, 'work')} is missing. With score.unit, every case needs it."
    if not unit and any(case.work for case in manifest.case) and reading.has_read("score.unit"):
        yield 'score.unit is missing. A case has work, so name what work per second is, such as "GFLOP/s".'
    if not any(case.weight for case in manifest.cases):
        yield "case.weight is 0 in every case. At least one has to count."
    if manifest.score.clock == "harness" and not manifest.harness and reading.has_read("harness"):
        yield 'score.clock is "harness", but there is no [harness]. An entry would report its own time.'


def _harness(reading: Reading) -> Iterator[str]:
    if not (harness := reading.manifest.harness):
        return
    if not harness.hand_in and reading.has_read("harness.hand_in"):
        yield 'harness.hand_in is empty. List the files to take from an entry, such as ["kernel.c"].'
    for name, count in Counter(harness.hand_in).items():
        if count > 1:
            yield f"harness.hand_in lists {name!r} more than once."
    if not harness.build:
        yield 'harness.build is empty. Give the command that leaves solve, such as ["make"].'
    elif " " in harness.build[0]:
        yield 'harness.build must have one argument in each string, such as ["make", "solve"].'


def _languages(reading: Reading) -> Iterator[str]:
    languages, kind = set(reading.manifest.languages), reading.manifest.shape.type
    if languages and kind == "java" and "java" not in languages:
        yield 'languages must include java when shape.type is "java".'
    for name in reading.manifest.harness.hand_in if languages and reading.manifest.harness else ():
        if (language := sources.language_of(name)) and language not in languages:
            yield f"languages lacks {language}, though harness.hand_in takes {name!r}."
    if languages == {"java"} and kind == "mpi":
        yield 'languages has only java, which can\'t be run when shape.type is "mpi".'


def _environment(reading: Reading) -> Iterator[str]:
    manifest = reading.manifest
    for name in manifest.environment:
        if name in SITES_VARIABLES or name.startswith(SITES_PREFIXES):
            yield f"{reading.name('environment', name)} can't be set: it is the site's or the judge's."
    has_scaling = manifest.shape.type == "single" and len({case.shape.cpus for case in manifest.cases}) > 1
    if "OMP_NUM_THREADS" in manifest.environment and has_scaling and reading.has_read("shape", "case.cpus"):
        yield (
            "environment.OMP_NUM_THREADS would give every case the same number of threads, though their "
            "cpus differ. Leave it out, and each case gets one thread for each of its CPUs."
        )
