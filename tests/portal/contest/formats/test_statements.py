import re

import pytest

from accounts.formats import typed_text
from portal.contest.formats.problems import statements


def html(text):
    return statements.to_html(text, {"plot.png": "/images/plot.png"})


def test_formulas_become_mathml():
    assert html("So $n^2$.") == "<p>So <math><msup><mi>n</mi><mn>2</mn></msup></math>.</p>\n"
    for text in ("$$\na\n- b\n$$", "So\n$$a - b$$\nholds.", "- $$a - b$$"):
        assert '<math display="block"><mi>a</mi><mo>−</mo><mi>b</mi></math>' in html(text)


def test_the_converters_own_macros_work():
    assert (
        list(statements.unreadable_formulas(r"$a \bmod b \implies 1, \dots, \left( n \pmod{2} \right)$"))
        == []
    )


def test_markdown_does_not_reach_into_a_formula():
    assert "<em>" not in html("$a_{1} * b_{2} * c$ and $x_{1}$")


@pytest.mark.parametrize(
    "text",
    [
        "It costs $5 and $6.",
        "From $5-$6.",
        "From 5$ to 6$.",
        r"A \$x\$ stays.",
        "Read `$HOME/$USER` for n*m*k.",
        "It costs $5, as `echo x$y` says.",
        "```\n$$x$$ $y$\n```",
        "    $x$",
        "$$ never closed\n\nand more",
    ],
)
def test_prices_and_code_are_left_alone(text):
    assert html(text) == typed_text.to_html(text)
    assert list(statements.unreadable_formulas(text)) == []


def test_aligned_rows_need_no_inline_style():
    page = html(r"$$\begin{aligned} a &= \color{red} b \end{aligned}$$")
    assert re.findall(r'<mtd class="([^"]*)"', page) == ["right tight-right", "left tight-left"]
    assert "style=" not in page.replace("displaystyle=", "")


@pytest.mark.parametrize(
    ("latex", "reason"),
    [
        (r"\nosuch<b>", r'Unknown command "\nosuch"'),
        ("{" * 50_000 + "x" + "}" * 50_000, "limit of 2,000 characters"),
        (r"\def\a{{\a}}\a", "can't define commands"),
    ],
    ids=["unknown", "deep", "macro"],
)
def test_a_formula_that_cannot_be_read_is_shown_as_typed(latex, reason):
    assert html(f"${latex}$") == f"<p>${latex.replace('<b>', '&lt;b&gt;')}$</p>\n"
    [sentence] = statements.unreadable_formulas(f"$x$ and ${latex}$")
    assert reason in sentence


@pytest.mark.parametrize("opening", ["{", "x^{", r"\left(", r"\frac", r"\hat", r"\pmod{"])
def test_the_deepest_formula_that_is_taken_does_not_end_the_process(opening):
    latex = opening * (statements.MAX_FORMULA_CHARACTERS // len(opening))
    assert "limit of" not in next(statements.unreadable_formulas(f"${latex}$"))


def test_text_in_a_formula_stays_text():
    page = html(r'$\text{<script>alert(1)</script><img src=x onerror="y">}$')
    assert set(re.findall(r"<(\w+)", page)) == {"p", "math", "mtext"}


def test_only_the_packages_images_are_shown():
    page = html("![A plot](./plot.png) ![<Gone>](gone.png)")
    assert page == '<p><img src="/images/plot.png" alt="A plot"> &lt;Gone&gt;</p>\n'
