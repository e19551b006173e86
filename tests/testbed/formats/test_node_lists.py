import pytest

from testbed.formats import node_lists


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a\r\nb, c a\n", ["a", "b", "c"]),
        ("n[08-10,12].example.org,gpu1", [*(f"n{n}.example.org" for n in ("08", "09", "10", "12")), "gpu1"]),
        ("r[1-2]n[1-2]", ["r1n1", "r1n2", "r2n1", "r2n2"]),
    ],
)
def test_lists_as_people_write_them(text, names):
    assert node_lists.expand(text) == names


@pytest.mark.parametrize(
    "text", ["-oProxyCommand=x", "a;b", "n[3-1]", "n[1-", "n[a]", "n[1-999999999]", "n[1-999][1-999]"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match=r"not a|at most"):
        node_lists.expand(text)
