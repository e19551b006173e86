"""The organiser's page for a problem's points. It edits one rule at a time."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from accounts.core.forms import stale
from accounts.errors import Refused
from accounts.models import Event
from accounts.people.permissions import organiser_required, person_of
from accounts.views.common import refusals
from portal.contest.formats import points_words
from portal.contest.formats.points import MAX_RULES, Scheme
from portal.contest.formats.scoring import Scoring
from portal.contest.models import PointsScheme
from portal.contest.organising import points_preview
from portal.contest.organising.points_forms import FORMS, RuleForm
from portal.contest.rules import points
from portal.contest.rules.visibility import Audience

SHOWN_TEAMS = 200


@organiser_required
def edit(request: HttpRequest, event: Event, name: str) -> HttpResponse:
    """`?rule=N` changes or removes a rule, and `?form=NAME` adds one."""
    problem = get_object_or_404(event.problems, name=name)
    stored, scoring = PointsScheme.of(problem), Scoring.of(problem.package.manifest)
    said = [points_words.rule_in_words(rule, scoring) for rule in stored.rules]
    rules = {str(number): rule for number, rule in enumerate(stored.rules, 1)}
    forms = {key: words for key, words in FORMS.items() if scoring.has_cases or key != "share"}
    number = request.GET.get("rule", "")
    edited, is_post = rules.get(number), request.method == "POST"
    kind = edited.form if edited else request.GET.get("form", "")
    form = RuleForm(request.POST if is_post else None, kind, scoring, edited) if kind in forms else None
    previewed = None
    if is_post and (form is None or stale.is_stale(request, stored.stored())):
        messages.error(request, stale.warning("the rules", " ".join(said)))
    elif edited and "remove" in request.POST:
        with refusals(request, success="The rule is removed."):
            del rules[number]
            points.change(problem, Scheme(rules=tuple(rules.values())), person_of(request))
        return redirect(request.path)
    elif form and form.is_valid():
        with refusals(form):
            rules[number if edited else "new"] = form.rule()
            if len(rules) > MAX_RULES:
                raise Refused(f"A problem can have {MAX_RULES} rules.")
            scheme = Scheme(rules=tuple(rules.values()))
            if "save" in request.POST:
                points.change(problem, scheme, person_of(request))
                messages.success(request, "The rule is saved. It holds for all entries, old and new.")
                return redirect(request.path)
            points.check(problem, scheme)
            previewed = scheme
    audience = Audience.reading(request, event)
    preview = points_preview.of(audience, problem, previewed or stored) if previewed or stored else None
    context = {
        "problem": problem,
        "rules": said,
        "most": stored.most(scoring),
        "forms": forms,
        "form": form,
        "title": FORMS[kind][0] if form else "",
        "edited": number if edited else "",
        "seen": stale.seen(stored.stored()),
        "previewed": points_words.rule_in_words(form.rule(), scoring) if form and previewed else "",
        "preview": preview,
        "shown": preview.rows[:SHOWN_TEAMS] if preview else [],
    }
    return render(request, "contest/points/edit.html", context)
