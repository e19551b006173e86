"""The hidden fields of forms. Every page has these tags without loading them."""

from django import template
from django.template.defaulttags import CsrfTokenNode
from django.utils.html import format_html

from accounts.core.forms import stale
from portal.web.posting import form_ids

register = template.Library()
register.simple_tag(stale.seen)


@register.simple_tag(takes_context=True)
def csrf_token(context: template.Context) -> str:
    """Replaces Django's own tag, so that every form gets an id."""
    token, form_id = CsrfTokenNode().render(context), form_ids.new(getattr(context, "request", None))
    return format_html('{}<input type="hidden" name="{}" value="{}">', token, form_ids.FIELD, form_id)
