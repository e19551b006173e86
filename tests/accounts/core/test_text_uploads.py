import os
from types import SimpleNamespace

import pytest
from django import forms
from django.core.files.uploadedfile import SimpleUploadedFile

from accounts.core.forms import text_uploads


class Form(forms.Form):
    file = text_uploads.CarriedFileField()
    encoding = text_uploads.EncodingField()


def test_a_carried_file_comes_back_as_it_was():
    carried = text_uploads.carry("file", SimpleUploadedFile("list.csv", b"M\xe3d\xe3lina\r\n"))
    form = Form({"file_name": carried.name, "file_content": carried.content, "encoding": "cp1250"})
    assert form.is_valid()
    file = form.cleaned_data["file"]
    assert (file.name, file.read()) == ("list.csv", b"M\xe3d\xe3lina\r\n")


def test_a_file_too_large_for_a_form_is_not_carried():
    assert text_uploads.carry("file", SimpleUploadedFile("a", os.urandom(2_000_000))).content == ""


@pytest.mark.parametrize("content", ["", "é", "AAAA", "A"])
def test_damaged_content_and_an_unknown_encoding_are_errors_of_their_fields(content):
    assert Form({"file_content": content, "encoding": "zlib"}).errors.keys() == {"file", "encoding"}


def test_the_question_starts_from_the_encoding_last_chosen():
    request, data = SimpleNamespace(session={}), "name\nMădălina\n".encode("cp1250")
    asked = text_uploads.question(request, data)
    assert (asked.shown.lines, asked.fits) == (["Mãdãlina"], True)
    assert (asked.others[0].encoding, asked.others[0].lines) == ("windows-1250", ["Mădălina"])
    text_uploads.remember(request, "windows-1250")
    assert text_uploads.question(request, data).shown.lines == ["Mădălina"]


@pytest.mark.parametrize("encoding", ["cp932", "utf-16-le"])
def test_an_encoding_that_does_not_fit_cannot_be_confirmed(encoding):
    asked = text_uploads.question(SimpleNamespace(session={}), "山田　花子\n".encode(encoding))
    assert not asked.fits
    assert {each.encoding: each.lines for each in asked.others}[encoding] == ["山田　花子"]
