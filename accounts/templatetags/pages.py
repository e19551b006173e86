"""Tags and filters that every page may use without loading them."""

from datetime import datetime

from django import template
from django.template.defaultfilters import stringfilter
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from accounts.formats import terminal, typed_text

register = template.Library()
register.filter("plain", stringfilter(terminal.plain))

# Each tone has its own symbol in the stylesheet, so colour never carries the state alone.
TONES = {
    "good": {"accepted", "approved", "done", "ok", "open", "passing", "proven", "ready"},
    "bad": {
        *("build_failed", "conflict", "crashed", "down", "failed", "failing", "fault", "memory_limit"),
        *("output_limit", "refused", "suspended", "time_limit", "wrong_answer"),
    },
    "warn": {"stale", "unverified", "warning"},
    "busy": {"pending", "queued", "running", "submitted", "waiting"},
}


@register.filter
def markdown(text: str) -> SafeString:
    return mark_safe(typed_text.to_html(text))


@register.filter
def message(text: str) -> SafeString:
    """Markdown that keeps its line breaks, and the indentation of pasted code."""
    return mark_safe(typed_text.to_html(text, is_message=True))


@register.filter
def as_typed(text: str) -> SafeString:
    """Plain text with all its lines and spaces."""
    has_code = "\n " in text or "\n\t" in text
    return format_html('<p class="typed{}">{}</p>', " mono" if has_code else "", text)


@register.filter
def moment(when: datetime | None, precision: str = "minutes") -> str:
    """A time in the event's zone, which it names. `moment:"seconds"` adds the seconds."""
    if not when:
        return ""
    local = timezone.localtime(when)
    clock = f"{local:%H:%M:%S}" if precision == "seconds" else f"{local:%H:%M}"
    zone = local.tzname() or ""
    text = f"{local.day} {local:%b %Y}, {clock} {zone if zone.isalpha() else f'UTC{zone}'}"
    return format_html('<time datetime="{}">{}</time>', when.isoformat(), text)


@register.filter
def runtime(seconds: float | None) -> str:
    if not isinstance(seconds, int | float):
        return "–"
    if 0 < seconds < 0.001:  # A harness may time a few microseconds, to the nanosecond.
        return f"{seconds * 1e6:.{3 if seconds < 1e-5 else 1}f}\u00a0µs"
    if 0.001 <= seconds < 0.01:
        return f"{seconds * 1000:.2f}\u00a0ms"
    return f"{seconds * 1000:.1f}\u00a0ms" if seconds < 1 else f"{seconds:.3f}\u00a0s"


@register.simple_tag
def badge(state: str, label: str = "") -> str:
    """`state` is a state's value or a tone's name."""
    tone = next((tone for tone, states in TONES.items() if state == tone or state in states), "plain")
    return format_html(
        '<span class="badge {}">{}</span>', tone, label or state.replace("_", " ").capitalize()
    )


@register.simple_tag
def copyable(text: str) -> str:
    return format_html(
        '<div class="copyable"><code>{}</code>'
        '<button type="button" class="quiet" data-copy>Copy</button></div>',
        text,
    )


@register.simple_tag(takes_context=True)
def navlink(context: template.Context, href: str, label: str, *, section: bool = False) -> str:
    """The link to a `section` is also marked on the pages below it."""
    request = context.get("request")
    if request and request.path == href:
        return format_html('<a href="{}" aria-current="page">{}</a>', href, label)
    if request and section and request.path.startswith(href):
        return format_html('<a href="{}" aria-current="true">{}</a>', href, label)
    return format_html('<a href="{}">{}</a>', href, label)
