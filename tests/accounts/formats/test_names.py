import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts.formats.names import account_stem


@pytest.mark.parametrize(
    ("name", "email", "stem"),
    [
        ("Alice Example", "a@example.org", "aliceexample"),
        ("Jörg Weiß", "j@example.org", "jorgweiss"),
        ("Dr. Siobhán O’Neill", "s@example.org", "siobhanoneill"),
        ("Иван Петров", "i@example.org", "ivanpetrov"),
        ("Nguyễn Văn An", "n@example.org", "nguyenvanan"),
        ("Ｔａｒｏ　Ｓａｔｏ", "t@example.org", "tarosato"),
        ("山田 花子", "hanako.yamada+grid@example.org", "hanakoyamada"),
        ("محمد", "mohammed@example.org", "mohammed"),
        ("王伟", "20261234@example.org", "wangwei"),
        ("Maria del Carmen Garcia Lopez", "m@example.org", "marialopez"),
        ("Maximiliana Featherstonehaugh", "m@example.org", "mfeatherstonehau"),
        ("🙂", "smiley7@example.org", "smiley7"),
        ("007 -rf /", "x@example.org", "rf"),
        ("", "1234@example.org", "user"),
    ],
)
def test_the_stem_is_recognisable(name, email, stem):
    assert account_stem(name, email) == stem


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.text(), st.text())
def test_any_text_gives_a_safe_stem(name, email):
    assert re.fullmatch("[a-z][a-z0-9]{0,15}", account_stem(name, email))
