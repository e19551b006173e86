"""Problem packages: read from a folder or an archive, checked, and packed. Their code is never run here."""

import functools
import hashlib
import io
import os
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from accounts.formats import decoding
from portal.contest.formats import manifests
from portal.contest.formats.entries import sources, unpacking
from portal.contest.formats.entries.unpacking import MB, ArchiveError, quoted
from portal.contest.formats.manifests import Manifest, PackageError
from testbed.schedulers.shapes import Shape

# A package is kept in memory and sent to every site. Large inputs come from its generator.
LIMITS = unpacking.Limits(packed_mb=50, unpacked_mb=50, files=1000)
MAX_TEXT_BYTES = MB
BUNDLED_FOLDER = Path(__file__).parents[2] / "problems"
KIT, SAMPLES = "kit/", "samples/"
ADDED_TO_KITS = ("statement.md", "try.py", "try.json", "try.lib")


@dataclass(frozen=True)
class Package:
    manifest: Manifest
    files: dict[str, bytes] = field(repr=False)

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def title(self) -> str:
        return self.manifest.title

    @property
    def shape(self) -> Shape:
        """The shape of a run, unless its case has another. A multi-site run has it at each site."""
        return self.manifest.shape.at_each_site

    @property
    def job_shape(self) -> Shape:
        """What a site must give for all the cases."""
        return self.manifest.job_shape

    @property
    def uses_network(self) -> bool:
        return self.manifest.shape.network or self.manifest.shape.sites > 1

    @property
    def statement(self) -> str:
        """The statement, in Markdown."""
        return self.files[self.manifest.statement].decode()

    @functools.cached_property
    def digest(self) -> str:
        """SHA-256 of the names and contents, so it doesn't depend on how they were packed."""
        digest = hashlib.sha256()
        for path, content in sorted(self.files.items()):
            digest.update(f"{path}\0{len(content)}\0".encode())
            digest.update(content)
        return digest.hexdigest()

    def to_zip(self) -> bytes:
        return zip_files(self.files)

    def samples(self) -> dict[str, bytes]:
        """The sample entries in `samples/`, by file name. Participants don't get them."""
        return {name: content for name, content in self._under(SAMPLES).items() if "/" not in name}

    def public_files(self) -> dict[str, bytes]:
        """What participants get from `kit/` and `kit.include`, by each file's name in the starter kit."""
        return {path: self.files[path] for path in self.manifest.kit.include} | self._under(KIT)

    def harness_files(self) -> dict[str, bytes]:
        """What is laid over every entry, by each file's name there. Participants get these too."""
        return self._under(f"{self.manifest.harness.folder}/") if self.manifest.harness else {}

    def public_name(self, path: str) -> str | None:
        """A file's name in the starter kit, if it is there."""
        is_public = path.startswith(KIT) or path in self.manifest.kit.include
        return path.removeprefix(KIT) if is_public else None

    def example_names(self) -> tuple[str, str]:
        """The names, in `kit/`, of the sample input and its answer."""
        return "sample" + PurePosixPath(self.manifest.inputs.file_name).suffix, "sample.answer"

    def _under(self, folder: str) -> dict[str, bytes]:
        return {
            path.removeprefix(folder): data for path, data in self.files.items() if path.startswith(folder)
        }


def read_package(stream: BinaryIO) -> Package:
    """Read a zip or tar archive of a problem's folder."""
    try:
        unpacking.check_upload(stream, LIMITS)
        if not unpacking.is_archive(stream):
            raise PackageError(
                "This is not a zip or tar archive. Make one with `gridchallenge problem pack`."
            )
        found = [
            (each.name, each.link is not None, each.read(each.size))
            for each in unpacking.members(stream, LIMITS)
            if not each.is_folder
        ]
        LIMITS.check_count(len(found))
        return _from_files(_without_top_folder(_by_path(found)))
    except ArchiveError as error:
        raise PackageError(str(error)) from error


def read_folder(path: str | os.PathLike[str], encoding: str | None = None) -> Package:
    """Read a problem's folder. `encoding` is for a manifest and a statement that aren't in UTF-8."""
    folder = Path(path)
    if not (folder / manifests.FILE_NAME).is_file():
        raise PackageError(f"{folder} is not a problem's folder: it has no {manifests.FILE_NAME}.")
    try:
        return _from_files(_by_path(list(_folder_members(folder))), encoding)
    except ArchiveError as error:
        raise PackageError(str(error)) from error
    except OSError as error:
        raise PackageError(f"Can't read {error.filename}: {error.strerror}.") from error


def bundled() -> dict[str, Package]:
    """The problems that come with the portal, by name."""
    packages = (
        read_folder(path.parent) for path in sorted(BUNDLED_FOLDER.glob(f"[!_]*/{manifests.FILE_NAME}"))
    )
    return {package.name: package for package in packages}


def skeleton(name: str) -> dict[str, bytes]:
    """The files of a small working problem, for an author to change."""
    files = read_folder(BUNDLED_FOLDER / "_skeleton").files
    manifest = files[manifests.FILE_NAME].replace(b'"skeleton"', f'"{name}"'.encode())
    return _from_files(files | {manifests.FILE_NAME: manifest}).files


def zip_files(files: Mapping[str, bytes]) -> bytes:
    """Pack files with no dates or owners, so that the same files give the same bytes."""
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for path, content in sorted(files.items()):
            info = zipfile.ZipInfo(path, date_time=(1980, 1, 1, 0, 0, 0))
            info.create_system = 3  # Unix, so that the mode counts.
            info.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            archive.writestr(info, content, zipfile.ZIP_DEFLATED)
    return output.getvalue()


def _folder_members(folder: Path) -> Iterator[tuple[bytes, bool, bytes]]:
    count = size = 0
    waiting = [folder]
    while waiting:
        for path in sorted(waiting.pop().iterdir()):
            name = path.relative_to(folder).as_posix()
            if unpacking.is_clutter(name):
                continue
            if path.is_symlink():
                yield os.fsencode(name), True, b""
            elif path.is_dir():
                waiting.append(path)
            elif path.is_file():
                count, size = count + 1, size + path.stat().st_size
                if count > LIMITS.files or size > LIMITS.unpacked_mb * MB:
                    raise PackageError(
                        f"{folder} holds more than the limit of {LIMITS.files:,} files "
                        f"or {LIMITS.unpacked_mb} MB."
                    )
                yield os.fsencode(name), False, path.read_bytes()


def _by_path(found: list[tuple[bytes, bool, bytes]]) -> dict[str, bytes]:
    names = sources.decode_names([name for name, _, _ in found])
    # A package is stored as a zip with names in UTF-8.
    paths = [unpacking.safe_path(sources.printable_name(name)) for name in names]
    unpacking.refuse_clashes(paths)
    files = {}
    for path, (_, is_link, content) in zip(paths, found, strict=True):
        if is_link:
            raise unpacking.link_error(path)
        files[path] = content
    return files


def _without_top_folder(files: dict[str, bytes]) -> dict[str, bytes]:
    found = sorted((path for path in files if PurePosixPath(path).name == manifests.FILE_NAME), key=len)
    if not found:
        raise PackageError(f"The archive has no {manifests.FILE_NAME}.")
    root = found[0].removesuffix(manifests.FILE_NAME)
    if not all(path.startswith(root) for path in found):
        raise PackageError(
            f"The archive has more than one {manifests.FILE_NAME}. Send one problem at a time."
        )
    return {path.removeprefix(root): content for path, content in files.items() if path.startswith(root)}


def _from_files(files: dict[str, bytes], encoding: str | None = None) -> Package:
    files = {
        path: sources.clean_text(path, content) if sources.is_code(path) else content
        for path, content in sorted(files.items())
    }
    manifest = manifests.read_manifest(_clean_document(files, manifests.FILE_NAME, encoding))
    for setting, path in _named_files(manifest):
        if path not in files:
            raise PackageError(
                f"{manifests.FILE_NAME}: {setting} names {quoted(path)}, which is not in the package."
                + manifests.suggestion(path, files)
            )
    if not _clean_document(files, manifest.statement, encoding).strip():
        raise PackageError(f"The statement, {quoted(manifest.statement)}, is empty.")
    package = Package(manifest, files)
    _check_kit(package)
    return package


def _clean_document(files: dict[str, bytes], path: str, encoding: str | None) -> str:
    """Clean the file in place, so that the digest is the same whichever editor saved it."""
    if len(files[path]) > MAX_TEXT_BYTES:
        raise PackageError(f"{quoted(path)} is larger than the limit of {MAX_TEXT_BYTES // MB} MB.")
    try:
        is_text = not files[path].startswith((b"%PDF", b"{\\rtf", unpacking.ZIP))
        if not is_text or "\0" in (text := decoding.decode(files[path], encoding)):
            raise PackageError(f"{quoted(path)} is not plain text. Save it as plain text, in UTF-8.")
    except decoding.Undecodable as error:
        raise PackageError(
            f"{quoted(path)}: {error} Save it in UTF-8, or pack the folder with "
            "`gridchallenge problem pack --encoding NAME`."
        ) from error
    except decoding.UnknownEncoding as error:
        raise PackageError(str(error)) from error
    files[path] = sources.unix_lines(text.encode())
    return files[path].decode()


def _named_files(manifest: Manifest) -> Iterator[tuple[str, str]]:
    yield "statement", manifest.statement
    for role, path in manifest.programs:
        if path:
            yield f"programs.{role}", path
    for path in manifest.kit.include:
        yield "kit.include", path
    if path := manifest.kit.answers_from:
        yield "kit.answers_from", path


def _check_kit(package: Package) -> None:
    public = package.public_files()
    reference = package.manifest.programs.reference
    for name, content in public.items():
        if content == package.files[reference]:
            raise PackageError(
                f"{quoted(name)} would give the reference solution to participants in the starter kit. "
                "Keep it out of kit/ and kit.include."
            )
    included = package.manifest.kit.include
    for name in public:
        if name in ADDED_TO_KITS or (name in included and KIT + name in package.files):
            raise PackageError(f"The starter kit would have two files called {quoted(name)}. Rename one.")
    answers_from = package.manifest.kit.answers_from
    if answers_from and not answers_from.startswith(KIT):
        raise PackageError(f"{manifests.FILE_NAME}: kit.answers_from must name a program in {KIT}.")
    example, answer = package.example_names()
    if (example in public) != (answer in public):
        raise PackageError(f"{KIT}{example} and {KIT}{answer} go together, and one of them is missing.")
