"""What a problem takes and what its starter kit has, in words for participants."""

from pathlib import PurePosixPath

from portal.contest.formats.entries import sources
from portal.contest.formats.problems.manifests import Manifest
from portal.contest.formats.problems.package_contents import Package
from testbed.onsite.runner.building import recipes


def language_names(manifest: Manifest) -> str:
    """Empty if the problem names none, or if its harness decides."""
    names = [name for key, name in sources.LANGUAGE_NAMES.items() if key in manifest.languages]
    return "" if manifest.harness else _joined(names, "or")


def what_to_send(manifest: Manifest) -> str:
    if manifest.harness:
        names = manifest.harness.hand_in
        if len(names) == 1:
            return f"Your {names[0]}, alone or in a zip or tar archive."
        return f"A zip or tar archive with {_joined(names, 'and')}."
    if manifest.shape.type == "java":
        return "One .java file."
    allowed = set(manifest.languages or sources.LANGUAGE_NAMES)
    if manifest.shape.type == "mpi":
        allowed.discard("java")
    suffixes = [suffix for suffix in sources.LANGUAGES if sources.language_of(f"solve{suffix}") in allowed]
    build_files = ["Makefile"]
    if allowed & {"c", "cpp", "cuda", "fortran"}:
        build_files.append("CMakeLists.txt")
    if "rust" in allowed:
        build_files.append("Cargo.toml")
    return (
        f"One {_joined(suffixes, 'or')} file, or a zip or tar archive of several sources, "
        f"or of a project with a {_joined(build_files, 'or')}."
    )


def build_command(manifest: Manifest) -> str:
    return recipes.shown(manifest.harness.build) if manifest.harness else ""


def kit_contents(package: Package) -> str:
    public, manifest = package.public_files(), package.manifest
    has_start = any(PurePosixPath(name).with_suffix("").as_posix() == "start" for name in public)
    has_stub = manifest.harness and package.harness_files().keys() >= set(manifest.harness.hand_in)
    has_sample = bool(package.sample_files())
    makes_inputs = manifest.kit.answers_from and package.public_name(manifest.programs.generator)
    parts = {
        "the statement": True,
        "the harness": manifest.harness,
        "a sample input with its answer": has_sample,
        "a program to start from": has_stub or has_start or manifest.kit.answers_from,
        "a check to run on your own machine": has_sample or makes_inputs,
    }
    return f"It has {_joined([part for part, is_there in parts.items() if is_there], 'and')}."


def _joined(words: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
