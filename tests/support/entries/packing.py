"""Make archives as the tools that people use make them, and see what a site would get."""

import io
import subprocess
import tarfile
import zipfile

from portal.contest.formats.entries.reader import read_entry
from testbed.onsite.runner.building.recipes import NOTE


class StoredName(zipfile.ZipInfo):
    """A name kept as the given bytes, with no UTF-8 flag, as Windows and macOS write it."""

    def __init__(self, stored):
        super().__init__(f"placeholder-{stored.hex()}")
        self.stored = stored

    def _encodeFilenameFlags(self):
        return self.stored, self.flag_bits


def zip_of(files, method=zipfile.ZIP_DEFLATED):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, content in files.items():
            archive.writestr(StoredName(name) if isinstance(name, bytes) else name, content, method)
    return output.getvalue()


def tar_of(files, compression="", format=tarfile.PAX_FORMAT):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode=f"w:{compression}", format=format) as archive:
        for name, content in files.items():
            info = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return output.getvalue()


def entry_of(data, name="entry.zip", taken_as="", **rules):
    return read_entry(name, io.BytesIO(data), taken_as, **rules)


def as_tar(entry):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as tar:
        entry.write_tar(tar, "entry")
    output.seek(0)
    return tarfile.open(fileobj=output)


def contents(entry):
    with as_tar(entry) as tar:
        files = (info for info in tar if info.isfile() and not info.name.endswith(NOTE))
        return {info.name.removeprefix("entry/"): tar.extractfile(info).read() for info in files}


def unpack(entry, folder):
    with as_tar(entry) as tar:
        subprocess.run(["tar", "-x", "-C", folder], input=tar.fileobj.getvalue(), check=True)
    return folder / "entry"
