import gzip
import io
import lzma
import random
import stat
import struct
import subprocess
import sys
import tarfile
import tracemalloc
import unicodedata
import zipfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.contest.formats.entries.reader import ArchiveError, read_entry
from tests.support.entries.packing import StoredName, as_tar, contents, entry_of, tar_of, unpack, zip_of

MB = 1024 * 1024
MAIN = b'#include <stdio.h>\n#include "lib/answer.h"\nint main(void) { printf("%d\\n", ANSWER); }\n'
TREE = {
    "Makefile": b"solve: main.c\n\t./configure\n\tcc -o solve \\\n\t  main.c\n",
    "configure": b"#!/bin/sh\ntrue\n",
    "lib/answer.h": b"#define ANSWER 42\n",
    "main.c": MAIN,
}
SINGLE = '#include <stdio.h>\n// Größe\nint main(void) { puts("42"); }\n'


def renamed(change, files=TREE):
    return {change(name): content for name, content in files.items()}


def edited(change):
    return {name: change(content) for name, content in TREE.items()}


def output_of(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE).stdout


def built_output(entry, tmp_path):
    folder = unpack(entry, tmp_path)
    output_of("make", cwd=folder)
    return output_of("./solve", cwd=folder)


def refusal(data, name="entry.zip"):
    with pytest.raises(ArchiveError) as caught:
        entry_of(data, name)
    return str(caught.value)


def special(name, kind, **fields):
    info = tarfile.TarInfo(name)
    info.type = kind
    for field, value in fields.items():
        setattr(info, field, value)
    return info


PACKINGS = {
    "zip": zip_of(TREE),
    "stored zip": zip_of(TREE, zipfile.ZIP_STORED),
    "tar": tar_of(TREE),
    "gnu tar.gz": tar_of(TREE, "gz", tarfile.GNU_FORMAT),
    "tar.bz2": tar_of(TREE, "bz2"),
    "tar.xz": tar_of(TREE, "xz"),
    "dot folder": tar_of({special(".", tarfile.DIRTYPE): b""} | renamed("./{}".format)),
    "wrapping folder": zip_of({"my entry/": b""} | renamed("my entry/{}".format)),
    "two wrapping folders": zip_of(renamed("v2/v2/{}".format)),
    "report beside the folder": zip_of(renamed("src/{}".format) | {"report.pdf": b"%PDF"}),
    "finder": zip_of(
        renamed("e/{}".format) | renamed("__MACOSX/e/._{}".format) | {"e/.DS_Store": b"\0", "e/Icon\r": b""}
    ),
    "mac tar": tar_of(TREE | {"._main.c": b"\0\5", "._Makefile": b"\0\5"}, "gz"),
    "backslashes": zip_of({"e\\lib\\": b""} | renamed(lambda name: "e\\" + name.replace("/", "\\"))),
    "crlf": zip_of(edited(lambda text: text.replace(b"\n", b"\r\n"))),
    "byte order marks": zip_of(edited(lambda text: b"\xef\xbb\xbf" + text)),
    "utf-16": zip_of(edited(lambda text: text.decode().replace("\n", "\r\n").encode("utf-16"))),
    "notepad": zip_of(renamed(lambda name: name.replace("Makefile", "Makefile.txt"))),
    "small m": zip_of(renamed(str.lower)),
    "old build": zip_of(TREE | {"solve": b"\xcf\xfa\xed\xfe\0", "main.o": b"\x7fELF\0"}),
    "checkout": tar_of(
        TREE
        | {".git/HEAD": b"x", "main.c~": b"x", special(".venv/python", tarfile.SYMTYPE, linkname="/x"): b""}
    ),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_every_packing_gives_the_same_tree(packing):
    entry = entry_of(PACKINGS[packing], "upload")
    assert (entry.files, entry.language) == (tuple(TREE), "C (Makefile)")
    assert contents(entry) == TREE


def test_a_tree_that_lost_its_execute_bits_builds(tmp_path):
    assert built_output(entry_of(PACKINGS["crlf"]), tmp_path) == b"42\n"


def test_data_files_keep_their_bytes():
    data = {"table.bin": b"\xff\xfe\r\n\0", "notes.txt": b"caf\xe9\r\n", "big.c": b"//\r\n" * (2 * MB)}
    for pack in (zip_of, tar_of):
        assert contents(entry_of(pack(TREE | data))) == TREE | data


def test_no_owner_or_special_mode_is_written():
    owned = special("tool", tarfile.REGTYPE, mode=0o6777, uid=7, uname="someone")
    with as_tar(entry_of(tar_of(TREE | {owned: b"x"}))) as tar:
        assert {(info.type, info.mode, info.uid, info.uname) for info in tar} == {
            (tarfile.REGTYPE, 0o755, 0, "")
        }


@pytest.mark.parametrize("legacy_makefile", [False, True])
@pytest.mark.parametrize(
    ("stem", "encoding"),
    [("表示ソフト", "cp932"), ("größe", "cp850"), ("решение", "cp866"), ("解答", "gbk"), ("풀이", "cp949")],
)
def test_names_in_a_code_page_build(stem, encoding, legacy_makefile, tmp_path):
    if legacy_makefile:
        stem = stem.translate(
            str.maketrans("", "", "表ソ")
        )  # A shell takes their second byte for a backslash.
    makefile = f"solve:\n\tcc -o solve {stem}.c\n".encode(encoding if legacy_makefile else "utf-8")
    files = {f"{stem}/Makefile": makefile, f"{stem}/{stem}.c": SINGLE.encode()}
    entry = entry_of(zip_of(renamed(lambda name: name.encode(encoding), files)))
    assert built_output(entry, tmp_path) == b"42\n"
    assert legacy_makefile or entry.files == ("Makefile", f"{stem}.c")


def test_names_from_a_mac_are_composed():
    name = unicodedata.normalize("NFD", "größe.h").encode()
    assert "größe.h" in entry_of(zip_of(TREE | {name: b""})).files


def test_a_name_that_is_not_utf8_keeps_its_bytes_and_is_shown_as_text():
    entry = entry_of(tar_of(TREE | {"r\udce9sum\udce9.txt": b"x"}, format=tarfile.GNU_FORMAT))
    assert contents(entry)["r\udce9sum\udce9.txt"] == b"x"
    assert "r%e9sum%e9.txt" in entry.files


def test_the_unicode_name_beside_a_legacy_one_is_used():
    info = StoredName(b"??.txt")
    field = struct.pack("<BL", 1, zlib.crc32(b"??.txt")) + "説明.txt".encode()
    info.extra = struct.pack("<HH", 0x7075, len(field)) + field
    assert "説明.txt" in entry_of(zip_of(TREE | {info: b""})).files


@pytest.mark.parametrize(
    ("sent", "kept", "language"),
    [
        ("fast_v2.c", "fast_v2.c", "C"),
        ("FAST.C", "FAST.c", "C"),
        ("fast.c.txt", "fast.c", "C"),
        ("fast (1).c", "solve.c", "C"),
        ("-o.c", "solve.c", "C"),
        ("@flags.c", "solve.c", "C"),
        ("a;b$(c).c", "solve.c", "C"),
        ("解答.c", "solve.c", "C"),
        ("x" * 300 + ".c", "solve.c", "C"),
        ("C:\\fakepath\\a.cc", "a.cpp", "C++"),
        ("../../a.F90", "a.F90", "Fortran"),
        ("a.f95", "a.f90", "Fortran"),
        ("a.for", "a.f", "Fortran"),
        ("a.F", "a.F", "Fortran"),
        ("a.cu", "a.cu", "CUDA"),
        ("my.program.rs", "solve.rs", "Rust"),
        ("random.py", "solve.py", "Python"),
    ],
)
def test_a_single_file_gets_a_safe_name(sent, kept, language):
    entry = entry_of(b"code\n", sent)
    assert (entry.files, entry.language, contents(entry)) == ((kept,), language, {kept: b"code\n"})


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_single_file_is_the_same_from_any_editor(encoding, line_end):
    saved = SINGLE.replace("\n", line_end).encode(encoding)
    assert contents(entry_of(saved, "a.c")) == {"a.c": SINGLE.encode()}


@pytest.mark.parametrize(
    ("comment", "encoding"),
    [
        ("année, numéro", "cp1252"),
        ("número de objetos", "cp1252"),
        ("物体の数を数える機能", "cp932"),
        ("можно считать объекты", "cp1251"),
        ("计算物体的数量", "gbk"),
    ],
)
def test_a_source_with_no_byte_order_mark_keeps_its_bytes(comment, encoding):
    source = f"// {comment}.\n".encode(encoding)
    for upload in (source, zip_of(TREE | {"a.c": source})):
        assert contents(entry_of(upload, "a.c"))["a.c"] == source


def test_a_shift_jis_comment_does_not_swallow_the_next_line(tmp_path):
    source = "// 画像を読み込んで、物体の数を数える機能\r\nint main(void) {}\r\n".encode("cp932")
    assert source.count(b"\\\r\n") == 1
    assert b"int main" in output_of("cc", "-E", "a.c", cwd=unpack(entry_of(source, "a.c"), tmp_path))


@pytest.mark.parametrize("first_line", ["", "# coding: latin-1\n"])
def test_python_in_a_code_page_runs(first_line, tmp_path):
    entry = entry_of(f"{first_line}print(len('Größe'))\n".encode("latin-1"), "a.py")
    assert output_of(sys.executable, "solve.py", cwd=unpack(entry, tmp_path)) == b"5\n"


@pytest.mark.parametrize(
    ("source", "kept"),
    [
        ("public final class Counter {}", "Counter.java"),
        ("class Helper { public class Inner {} }\npublic class Outer {}", "Outer.java"),
        ('// public class Old {\n/* public class Older */ public class New { String s = "{"; }', "New.java"),
        ("class A { char c = '{'; }\nclass B { public static void main(String[] a) {} }", "B.java"),
        ("not Java at all", "Counter.java"),
    ],
)
def test_a_java_file_is_named_after_its_class(source, kept):
    assert entry_of(source.encode(), "Counter (2).java").files == (kept,)


def test_java_from_an_ide_runs(tmp_path):
    source = (
        "/* Licence */\npackage org.example;\n\n"
        "public class Counter { public static void main(String[] a) { System.out.println(42); } }\n"
    )
    entry = entry_of(source.encode("utf-8-sig"), "download.java")
    folder = unpack(entry, tmp_path)
    output_of("javac", "-d", ".", "Counter.java", cwd=folder)
    assert output_of("java", "-cp", ".", "org.example.Counter", cwd=folder) == b"42\n"


def test_one_source_file_in_an_archive_needs_no_makefile():
    entry = entry_of(zip_of({"e/a.c": SINGLE, "e/README.md": "Hello", "__MACOSX/e/._a.c": b"\0"}))
    assert (entry.language, contents(entry)) == ("C", {"a.c": SINGLE.encode()})


def test_a_source_whose_name_seems_to_end_in_a_backslash_is_read_as_a_source():
    files = {"表.c".encode("cp932"): '#include "a.h"\n'.encode("utf-16"), "a.h": b"int a;\n"}
    assert contents(entry_of(zip_of(files))) == {"solve.c": b'#include "a.h"\n', "a.h": b"int a;\n"}


class CountedReads(io.BytesIO):
    total = 0

    def read(self, size=-1):
        self.total += len(data := super().read(size))
        return data


@pytest.mark.parametrize("code", [TREE, {"a.c": SINGLE.encode()}], ids=["project", "single source"])
def test_an_archive_is_read_once_to_check_it_and_once_to_copy_it(code):
    data = tar_of({"table.bin": random.Random(1).randbytes(MB)} | code, "gz")
    entry = read_entry("entry.tgz", upload := CountedReads(data))
    assert upload.total < 1.2 * len(data)
    contents(entry)
    assert upload.total < 2.4 * len(data)


def zip_link():
    info = zipfile.ZipInfo("link.c")
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return zip_of(TREE | {info: b"../main.c"})


def zip_with_password():
    data = bytearray(zip_of(TREE))
    data[data.index(b"PK\1\2") + 8] |= 1
    return bytes(data)


REFUSALS = {
    "parent": (zip_of(TREE | {"a/../../x": b""}), "'a/../../x' leads outside"),
    "parent by backslash": (zip_of(TREE | {"..\\x": b""}), "leads outside"),
    "absolute": (tar_of(TREE | {"/tmp/x": b""}), "'/tmp/x' leads outside"),
    "drive": (zip_of(TREE | {"C:\\x": b""}), "leads outside"),
    "zip link": (zip_link(), "'link.c' is a link"),
    "symbolic link": (
        tar_of(TREE | {special("l.h", tarfile.SYMTYPE, linkname="/x"): b""}),
        "'l.h' is a link",
    ),
    "hard link": (tar_of(TREE | {special("l.h", tarfile.LNKTYPE, linkname="../x"): b""}), "'l.h' is a link"),
    "pipe": (tar_of(TREE | {special("p", tarfile.FIFOTYPE): b""}), "'p' is a device or a pipe"),
    "twice": (tar_of(TREE | {"./main.c": b""}), "'main.c' twice"),
    "file and folder": (zip_of(TREE | {"lib": b"", "lib.h": b""}), "'lib' twice"),
    "newline in a name": (zip_of(TREE | {"a\nb": b""}), "control character"),
    "NUL in a name": (zip_of(TREE | {b"a\0b": b""}), "control character"),
    "long name": (zip_of(TREE | {"x" * 256: b""}), "too long"),
    "password": (zip_with_password(), "password"),
    "bzip2 in a zip": (zip_of(TREE, zipfile.ZIP_BZIP2), "compression method"),
    "rar": (b"Rar!\x1a\x07\x01\0", "RAR archives can't be read"),
    "no makefile": (zip_of({"a.c": b"x", "b.c": b"y"}), "no Makefile to say how to build `solve` from 'a.c'"),
    "no source": (zip_of({"report.pdf": b"x"}), "no Makefile and no source file"),
    "empty zip": (zip_of({}), "no Makefile and no source file"),
    "two programs": (zip_of(renamed("a/{}".format) | renamed("b/{}".format)), "Pack one program"),
    "code outside": (zip_of(renamed("a/{}".format) | {"x.c": b"x"}), "'x.c' is outside the folder"),
    "header outside": (
        zip_of({"a/Makefile": b"solve:", "a/a.c": b'#include "../x.h"', "x.h": b""}),
        "'x.h' is outside the folder",
    ),
    "cut zip": (zip_of(TREE)[:-30], "damaged"),
    "cut tar.gz": (tar_of(TREE, "gz")[:-6], "damaged"),
    "cut tar.xz": (tar_of(TREE, "xz")[:-6], "damaged"),
    "tar cut between files": (tar_of(TREE)[:2048], "damaged"),
    "changed byte": (zip_of(TREE, zipfile.ZIP_STORED).replace(b"42", b"43"), "damaged"),
    "a web page": (b"<html>Sign in</html>", "not a zip or tar file"),
    "nothing": (b"", "empty"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_bad_archive_is_refused_with_the_reason(case):
    data, reason = REFUSALS[case]
    assert reason in refusal(data)


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("a.out", b"\x7fELF\2\1", "compiled program"),
        ("a.go", b"func main() {}", "Send one .c"),
        ("a.c", b"\xef\xbb\xbf\r\n", "is empty"),
        ("a.c", b"{\\rtf1\\ansi int main", "not plain text"),
        ("a.c", SINGLE.encode("utf-16-le"), "not plain text"),
        ("a.c", b"\x89PNG\r\n\0\0", "not plain text"),
        ("a.java", "public class Zähler {}".encode(), "ASCII letters"),
    ],
)
def test_a_bad_single_file_is_refused_with_the_reason(name, data, reason):
    assert reason in refusal(data, name)


def test_a_huge_upload_is_refused_unread(tmp_path):
    with (tmp_path / "a.c").open("w+b") as huge:
        huge.truncate(50 * MB + 1)
        with pytest.raises(ArchiveError, match="limit of 50 MB"):
            read_entry("a.c", huge)


def test_ten_thousand_files_is_the_limit():
    files = TREE | {f"data/{number}": b"" for number in range(10_000 - len(TREE))}
    assert len(entry_of(zip_of(files, zipfile.ZIP_STORED)).files) == 10_000
    assert "limit of 10,000 files" in refusal(zip_of(files | {"one more": b""}, zipfile.ZIP_STORED))


def tar_of_zeros(name, megabytes, kind=tarfile.REGTYPE):
    """Gzip streams can be joined, so this is made without compressing it all."""
    makefile = tar_of({"Makefile": b"solve:\n"})[:1024]
    header = special(name, kind, size=megabytes * MB).tobuf(tarfile.GNU_FORMAT)
    return gzip.compress(makefile + header) + gzip.compress(bytes(MB)) * (megabytes + 1)


def xz_with_a_huge_dictionary():
    data = bytearray(lzma.compress(tar_of(TREE), preset=0))
    data[16] = 38  # The dictionary's size, in the first block's header: 2 GB.
    data[20:24] = struct.pack("<L", zlib.crc32(data[12:20]))
    return bytes(data)


class Discard(io.RawIOBase):
    size = 0

    def write(self, data):
        self.size += len(data)


@pytest.fixture
def within_30_mb():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * MB


@pytest.mark.usefixtures("within_30_mb")
class TestMemory:
    def test_a_large_file_is_streamed(self):
        sink = Discard()
        with tarfile.open(fileobj=sink, mode="w|") as tar:
            entry_of(tar_of_zeros("table.bin", 100)).write_tar(tar, "")
        assert sink.size > 100 * MB

    @pytest.mark.parametrize("name", ["table.bin", ".git/objects/pack"])
    def test_too_much_unpacked(self, name):
        assert "limit of 500 MB" in refusal(tar_of_zeros(name, 600))

    @pytest.mark.parametrize("kind", [tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME])
    def test_a_huge_header(self, kind):
        assert "header is too long" in refusal(tar_of_zeros("header", 400, kind))

    def test_a_huge_dictionary(self):
        assert "Memory usage limit" in refusal(xz_with_a_huge_dictionary())

    def test_a_huge_zip_directory(self):
        data = zip_of({"a": b""})
        start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
        directory = data[start:end] * 150_000
        closing = struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 1, 1, len(directory), start, 0)
        assert "limit of 10,000 files" in refusal(data[:start] + directory + closing)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.sampled_from(sorted(PACKINGS)), st.lists(st.tuples(st.integers(0, 5000), st.binary(max_size=4))))
def test_damage_is_refused_or_harmless(packing, changes):
    data = bytearray(PACKINGS[packing])
    for position, replacement in changes:
        start = position % len(data)
        data[start : start + len(replacement)] = replacement
    try:
        entry = entry_of(bytes(data))
    except ArchiveError:
        return
    assert sorted(contents(entry)) == list(entry.files)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([b"..", b".", b"/", b"\\", b"a", b"C:", b"\x95", b" ", b"\xef\xbc\x8f"])))
def test_no_name_leaves_the_folder(pieces):
    try:
        entry = entry_of(zip_of(TREE | {b"".join(pieces): b"x"}))
    except ArchiveError:
        return
    with as_tar(entry) as tar:
        for name in tar.getnames():
            assert name.startswith("entry/")
            assert not {"", ".", ".."} & set(name.split("/"))
