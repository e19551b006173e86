"""A problem package in memory, and which of its files are what."""

import functools
import hashlib
import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from portal.contest.formats.problems import statements
from portal.contest.formats.problems.manifests import Manifest
from testbed.schedulers.shapes import Shape

KIT, SAMPLES = "kit/", "samples/"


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
        return self.manifest.shape.network

    @property
    def statement(self) -> str:
        """The statement, in Markdown."""
        return self.files[self.manifest.statement].decode()

    @functools.cached_property
    def image_paths(self) -> list[str]:
        """The images that the statement refers to, relative to its folder. A stored package may lack some."""
        return statements.image_paths(self.statement)

    def statement_images(self) -> dict[str, bytes]:
        """The images that participants get with the statement, by their paths relative to it."""
        beside = self._under(
            self.manifest.statement.removesuffix(PurePosixPath(self.manifest.statement).name)
        )
        return {
            path: beside[path] for path in self.image_paths if path in beside and statements.image_type(path)
        }

    def unreadable_formulas(self) -> list[str]:
        return list(statements.unreadable_formulas(self.statement))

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
        included = {path: self.files[path] for path in self.manifest.kit.include if path in self.files}
        return included | self._under(KIT)

    def harness_files(self) -> dict[str, bytes]:
        """What is laid over every entry, by each file's name there. Participants get these too."""
        return self._under(f"{self.manifest.harness.folder}/") if self.manifest.harness else {}

    def public_name(self, path: str) -> str | None:
        """A file's name in the starter kit, if it is there."""
        is_public = path.startswith(KIT) or path in self.manifest.kit.include
        return path.removeprefix(KIT) if is_public else None

    def example_names(self) -> tuple[str, str]:
        """The names, in `kit/`, of the sample input and its answer. Of fragments, the input is a folder."""
        if self.manifest.inputs.fragments:
            return "sample", "sample.answer"
        return "sample" + PurePosixPath(self.manifest.inputs.file_name).suffix, "sample.answer"

    def sample_files(self) -> dict[str, bytes]:
        """The sample input's file, or its fragments, by their names in the starter kit."""
        example, public = self.example_names()[0], self.public_files()
        if self.manifest.inputs.fragments:
            return {name: content for name, content in public.items() if name.startswith(f"{example}/")}
        return {example: public[example]} if example in public else {}

    def _under(self, folder: str) -> dict[str, bytes]:
        return {
            path.removeprefix(folder): data for path, data in self.files.items() if path.startswith(folder)
        }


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
