"""Find the files that a package lacks, and those that it would wrongly give to participants."""

import posixpath
from collections.abc import Iterator

from portal.contest.formats.entries import sources
from portal.contest.formats.entries.unpacking import quoted
from portal.contest.formats.problems import statements
from portal.contest.formats.problems.manifest_reading import Reading, suggestion
from portal.contest.formats.problems.manifests import FILE_NAME, MAX_MISTAKES
from portal.contest.formats.problems.package_contents import KIT, SAMPLES, Package

ADDED_TO_KITS = ("statement.md", "try.py", "try.json", "try.lib")


def mistakes(package: Package, reading: Reading) -> list[str]:
    of_settings = (_named_files, _harness, _data_sets)
    return [
        *(f"{FILE_NAME}: {mistake}" for check in of_settings for mistake in check(package, reading)),
        *_secrets(package, reading),
        *_kit(package, reading),
    ]


def image_mistakes(package: Package) -> Iterator[str]:
    images, public = package.statement_images(), package.public_files()
    folder = posixpath.dirname(package.manifest.statement)
    known = [posixpath.relpath(path, folder or ".") for path in package.files if statements.image_type(path)]
    for path in [path for path in package.image_paths if path not in images][: MAX_MISTAKES + 1]:
        if "://" in path or path.startswith(("/", "../", "data:")):
            reason = "is not a file in or below the statement's folder. Put a copy there, and name that."
        elif not statements.image_type(path):
            reason = f"must end in one of {', '.join(statements.IMAGE_TYPES)}."
        else:
            reason = f"is not in the package.{suggestion(path, known)}"
        yield f"{package.manifest.statement}: the image {quoted(path)} {reason}"
    for path, content in images.items():
        if public.get(path, content) != content:
            yield f"The starter kit would have two files called {quoted(path)}. Rename one."


def _named_files(package: Package, reading: Reading) -> Iterator[str]:
    manifest = package.manifest
    named = [
        ("statement", manifest.statement if reading.has_read("statement") else ""),
        *((f"programs.{role}", path) for role, path in manifest.programs),
        *(("kit.include", path) for path in manifest.kit.include),
        ("kit.answers_from", manifest.kit.answers_from),
        *((reading.name("data", index, "answer"), one.answer) for index, one in enumerate(manifest.data)),
    ]
    for setting, path in named:
        if path and path not in package.files:
            hint = suggestion(path, package.files)
            yield f"{setting} names {quoted(path)}, which is not in the package.{hint}"
    if manifest.kit.answers_from and not manifest.kit.answers_from.startswith(KIT):
        yield f"kit.answers_from must name a program in {KIT}."


def _harness(package: Package, reading: Reading) -> Iterator[str]:
    if not (harness := package.manifest.harness):
        return
    files = package.harness_files()
    if reading.has_read("harness.folder"):
        if not files:
            hint = suggestion(harness.folder, {posixpath.dirname(path) for path in package.files})
            yield f"harness.folder names {quoted(harness.folder)}, which is missing or has no files.{hint}"
        elif f"{harness.folder}/" == SAMPLES:
            yield "harness.folder would give the sample entries to participants. Use another folder."
        elif harness.build == ["make"] and reading.has_read("harness.build", "harness.hand_in"):  # noqa: SIM102
            if not {"GNUmakefile", "makefile", "Makefile"} & {*files, *harness.hand_in}:
                yield f"harness.build runs make, but {quoted(harness.folder)} has no Makefile."
    for name in harness.hand_in:
        others = [*files, *harness.hand_in]
        if any(other.startswith(f"{name}/") or name.startswith(f"{other}/") for other in others):
            yield f"harness.hand_in names {quoted(name)}, which would make one name both a file and a folder."
    reference, parts = package.manifest.programs.reference, _parts_of_reference(package)
    if len(parts) > 1 and reference in package.files:
        if reference not in parts:
            yield "programs.reference must be one of the harness.hand_in files, since there are several."
        for path in parts:
            if path not in package.files:
                yield f"harness.hand_in has several files, so the reference needs {quoted(path)} too."


def _parts_of_reference(package: Package) -> list[str]:
    """Where a harness takes several files, the reference's folder has them all."""
    reference, harness = package.manifest.programs.reference, package.manifest.harness
    if not (reference and harness and len(harness.hand_in) > 1):
        return [reference]
    return [posixpath.join(posixpath.dirname(reference), name) for name in dict.fromkeys(harness.hand_in)]


def _data_sets(package: Package, reading: Reading) -> Iterator[str]:
    manifest, public = package.manifest, _published(package).values()
    limit = manifest.limits.output_kb
    is_printed = not manifest.inputs.output_file and reading.has_read(
        "inputs.output_file", "limits.output_kb"
    )
    for index, one in enumerate(manifest.data):
        name = reading.name("data", index)
        if is_printed and len(package.files.get(one.answer, b"")) > limit * 1024:
            yield f"{name}.answer is larger than limits.output_kb, which lets an entry print {limit} kB."
        is_hidden = not one.public and reading.has_read(("data", index))
        if is_hidden and one.generate and package.files.get(manifest.programs.generator) in public:  # noqa: SIM102
            if not one.seed or package.files[FILE_NAME] in public:
                yield (
                    f"{name}.seed must be set and kept secret. Participants get the generator, "
                    "so they could make this hidden data set."
                )


def _published(package: Package) -> dict[str, bytes]:
    """All that participants get, by the names that messages use."""
    harness = package.manifest.harness
    laid_over = (
        {f"{harness.folder}/{name}": data for name, data in package.harness_files().items()}
        if harness
        else {}
    )
    return package.public_files() | laid_over


def _secrets(package: Package, reading: Reading) -> Iterator[str]:
    manifest = package.manifest
    # A header or a build file of the reference may rightly be the same as the one that participants get.
    solution = [manifest.programs.reference, *filter(sources.is_source, _parts_of_reference(package))]
    secrets = dict.fromkeys(solution, "the reference solution")
    for index, one in enumerate(manifest.data):
        if not one.public and reading.has_read(("data", index, "public")):
            secrets[one.answer] = f"{reading.name('data', index, 'answer')}, a hidden data set's answer,"
    contents = {package.files[path]: what for path, what in secrets.items() if path in package.files}
    places = "kit/, kit.include and harness.folder" if manifest.harness else "kit/ and kit.include"
    for name, content in _published(package).items():
        if what := contents.get(content):
            yield (
                f"{quoted(name)} would give {what} to participants in the starter kit. "
                f"Keep it out of {places}."
            )


def _kit(package: Package, reading: Reading) -> Iterator[str]:
    public, included = package.public_files(), package.manifest.kit.include
    for name in public:
        if name in ADDED_TO_KITS or (name in included and KIT + name in package.files):
            yield f"The starter kit would have two files called {quoted(name)}. Rename one."
    example, answer = package.example_names()
    sample = package.sample_files()
    if not reading.has_read("inputs.file_name", "inputs.fragments", "kit.include"):
        return
    if bool(sample) != (answer in public):
        yield f"{KIT}{example} and {KIT}{answer} go together, and one of them is missing."
    if package.manifest.inputs.fragments and set(sample) != {f"{example}/{n}" for n in range(len(sample))}:
        yield f"{KIT}{example}/ must have only the sample's fragments, named 0, 1, 2 and so on."
