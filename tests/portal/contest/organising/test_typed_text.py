"""Questions, answers and announcements reach their readers as they were typed."""

import html

import pytest

from accounts.formats import typed_text
from portal.contest.organising import notices
from tests.support import factories
from tests.support.people import browser, mail_to

C = '#include <stdio.h>\nint main(void) {\n  int *p, *q;\n\n\tputs("*a*\\\\");\n\n}'
PYTHON = "def __len__(self):\n    n = 0\n\n    # sum\n    return n\nprint(n)"
INDENTED = "  for (;;)\n      n*m*k;"


def shown(text):
    return html.unescape(typed_text.to_html(text, is_message=True)).strip()


@pytest.mark.parametrize("is_message", [True, False])
@pytest.mark.parametrize(
    "text", ["n*m*k", "O(n*m) or O(n*k)", "x**2+y**2", "(a+1)*(b+1)*c", "a[i]*b[j]*2", "a * b * c"]
)
def test_a_product_keeps_its_stars(text, is_message):
    assert typed_text.to_html(text, is_message=is_message) == f"<p>{text}</p>\n"


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("It is *not* (**never**) n*m.", "<em>not</em> (<strong>never</strong>) n*m."),
        ("**n*m*k** cells", "<strong>n*m*k</strong>"),
        ("これは**重要**です", "<strong>重要</strong>"),
        ("One\ntwo", "One<br>\ntwo"),
        ("Steps:\n  - one\n    more\n  - two", "<li>one<br>\nmore</li>"),
        ("Try:\n```\n  x\n```\nThen", "<p>Try:</p>\n<pre><code>  x\n</code></pre>\n<p>Then</p>"),
        ("a\n b\n```\nc\n\nd\n```", "<code>a\n b\n</code></pre>\n<pre><code>c\n\nd\n</code>"),
        ("[n*m*k](https://example.org/)", ">n*m*k</a>"),
    ],
)
def test_markdown_still_works(text, part):
    assert part in shown(text)


@pytest.mark.parametrize("code", [C, PYTHON, INDENTED])
def test_pasted_code_needs_no_fence(code):
    assert (
        shown(f"Try:\n\n{code}\n\n*Done*")
        == f"<p>Try:</p>\n<pre><code>{code}\n</code></pre>\n<p><em>Done</em></p>"
    )
    assert shown(code) == f"<pre><code>{code}\n</code></pre>"


def test_pasted_markup_stays_text():
    assert "<script" not in typed_text.to_html("a\n <script>alert(1)</script>", is_message=True)


@pytest.mark.parametrize("code", [C, PYTHON, INDENTED])
def test_code_is_whole_on_each_page_and_in_each_mail(event, organiser, code):
    ada, bo = factories.participant(event, "Ada"), factories.participant(event, "Bo")
    base, sent, office = f"/events/{event.slug}", code.replace("\n", "\r\n"), browser(organiser)
    browser(ada).post(f"{base}/questions/", {"text": sent})
    answer = {"answer": sent, "public_text": sent, "audience": "mail"}
    office.post(f"{base}/questions/{event.questions.get().pk}/", answer)
    office.post(f"{base}/announcements/new/", {"title": "News", "text": sent, "mailed": "on"})
    for person in (ada, bo):
        page = html.unescape(browser(person).get(f"{base}/questions/").text)
        assert (f'class="typed mono">{code}<' in page, f"<pre><code>{code}\n" in page) == (True, True)
        assert [mail.body.count(code) for mail in mail_to(person.email)[-2:]] == [2, 1]
    assert code in mail_to(organiser.email)[-1].body
    assert f"<pre><code>{code}\n" in html.unescape(office.get(f"{base}/announcements/").text)


def test_a_preview_shows_the_text_keeps_the_form_and_sends_nothing(event, organiser):
    ada, office, base = factories.participant(event), browser(organiser), f"/events/{event.slug}"
    question, mails, text = notices.ask(ada, event, "How?"), len(mail_to(ada.email)), "**All** n*m*k"
    for path, form in (
        (f"questions/{question.pk}", {"answer": text, "audience": "asker"}),
        ("announcements/new", {"text": text, "mailed": "on"}),
    ):
        page = office.post(f"{base}/{path}/", form | {"preview": ""}).text
        assert ("<strong>All</strong> n*m*k" in page, f"{text}</textarea>" in page) == (True, True)
    assert (event.questions.get().answer, event.announcements.count()) == ("", 0)
    assert len(mail_to(ada.email)) == mails
