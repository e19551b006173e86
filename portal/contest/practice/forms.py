import dataclasses
from collections.abc import Iterator
from typing import Any

from django import forms

from accounts.core.forms import text_uploads
from accounts.core.forms.stale import SharedForm
from accounts.errors import Refused
from portal.contest.formats import deal_words
from portal.contest.judging import shape_forms
from portal.contest.models import Problem
from portal.contest.models.practice import PracticeRules, PracticeRun
from portal.contest.practice import requests
from portal.contest.practice.requests import Request
from testbed.formats import job_files
from testbed.jobs import support
from testbed.models import Site
from testbed.schedulers.shapes import TYPES

DESCRIBED = ("type", "count", "nodes", "seconds", "memory_mb", "arguments", "environment")
TAKEN_AS_GIVEN = (
    *("minimum", "wait_seconds", "type", "count", "nodes", "seconds", "memory_mb", "untimed"),
    *("case", "check", "instrument"),
)


class RunForm(forms.Form):
    file = text_uploads.CarriedFileField(
        label="Your code", help_text="One source file, or an archive, as for an entry."
    )
    input = forms.ChoiceField(help_text="The program gets it as an entry would.")
    check = forms.BooleanField(label="Check the output", required=False)
    instrument = forms.ChoiceField(
        required=False,
        choices=[("", "None"), *PracticeRun.Instrument.choices],
        help_text="A sanitizer finds the line of a memory error or a data race. "
        "The profiler shows where the time goes.",
    )
    sites = forms.MultipleChoiceField(
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Tick none for any that can run it. With several, one process runs on each node of each.",
    )
    type = forms.ChoiceField(required=False, choices=[("", "As the problem's"), *((t, t) for t in TYPES)])
    count = forms.IntegerField(label="Processes", required=False, min_value=1)
    nodes = forms.IntegerField(required=False, min_value=1)
    minimum = forms.IntegerField(label="Fewest sites", required=False, help_text="Of several. Empty: all.")
    seconds = forms.FloatField(label="Seconds", required=False, help_text="The time limit.")
    memory_mb = forms.IntegerField(label="Memory", required=False, help_text="In MB, on each node.")
    arguments = forms.CharField(required=False, help_text="Quoted as in a shell. Nothing is expanded.")
    environment = forms.CharField(required=False, help_text="Such as OMP_NUM_THREADS=2.")
    job = text_uploads.CarriedFileField(
        label="Job description",
        required=False,
        help_text="A Slurm or PBS script, a Condor submit file, RSL or WS-GRAM XML. It fills in what "
        "you leave empty, and replaces what was copied from an earlier run.",
    )
    encoding = text_uploads.EncodingField()  # Of the job description.
    untimed = forms.BooleanField(
        label="Don't time it",
        required=False,
        help_text="One process may then share a node, and start sooner.",
    )

    def __init__(self, *args: Any, problems: list[Problem], sites: list[Site], **options: Any) -> None:
        super().__init__(*args, **options)
        self.problems = {problem.name: problem for problem in problems}
        inputs = [choice for problem in problems for choice in _input_choices(problem)]
        self.fields["input"].choices = [*inputs, ("/", "No input")]  # type: ignore[attr-defined]
        named = [
            (site.name, f"{site.name} ({size})" if (size := support.of(site).size) else site.name)
            for site in sites
        ]
        self.fields["sites"].choices = named  # type: ignore[attr-defined]
        manifests = [problem.package.manifest for problem in problems]
        if any(manifest.shape.pool for manifest in manifests) or self.initial.get("site_nodes"):
            self.fields["site_nodes"] = shape_forms.sites_field("In place of ticks, such as alpha:2, beta:1.")
        if any(manifest.inputs.fragments for manifest in manifests):
            self.fields.update(shape_forms.deal_fields())
        self.order_fields(["file", "input", "check", "instrument", "sites", "site_nodes", *deal_words.HELP])

    def problem(self) -> Problem | None:
        return self.problems.get(self.cleaned_data["input"].partition("/")[0])

    def request(self, rules: PracticeRules) -> Request:
        kind, _, case = self.cleaned_data["input"].partition("/")[2].partition("/")
        values = self.cleaned_data | {"input": kind, "case": case}
        if values["sites"] and values.get("site_nodes"):
            raise Refused("Tick the sites, or type them with their nodes, but not both.")
        values |= {"sites": values.get("site_nodes") or ",".join(values["sites"]), "wait_seconds": None}
        if not values["job"]:
            return request_from(values, rules)
        copied = {name: self.fields[name].clean("") for name in DESCRIBED if self._is_as_copied(name)}
        described, earlier = request_from(values | copied, rules), request_from(values | {"job": None}, rules)
        # Every job description has a shape. Where it is silent on the rest, the earlier run's stands.
        return dataclasses.replace(
            described,
            arguments=described.arguments or earlier.arguments,
            environment={**earlier.environment, **described.environment},
            seconds=earlier.seconds if described.seconds is None else described.seconds,
            memory_mb=earlier.memory_mb if described.memory_mb is None else described.memory_mb,
        )

    def _is_as_copied(self, name: str) -> bool:
        """Whether "Start one like it" filled in this field, and it was left so."""
        return name in self.initial and self[name].data == str(self.initial[name])


class RulesForm(SharedForm, forms.Form):
    daily_quota = forms.IntegerField(
        label="Runs for each team in any 24 hours",
        min_value=0,
        max_value=10_000,
        help_text="0 turns practice off. Sites' faults use none, nor do runs cancelled before they start.",
    )
    at_once = forms.IntegerField(label="Unfinished runs for each team", min_value=1, max_value=100)
    max_seconds = forms.IntegerField(
        label="Longest run, in seconds",
        min_value=1,
        max_value=86_400,
        help_text="A practice run holds its nodes alone, so a ranked run may have to wait for it.",
    )
    max_memory_mb = forms.IntegerField(label="Most memory, in MB", min_value=16, max_value=4_000_000)
    allows_network = forms.BooleanField(
        label="Give the network to MPI on several nodes",
        required=False,
        help_text="It can then use the site's fast fabric, and reach whatever the nodes can. A run of a "
        "problem gets it only if the problem's entries do.",
    )


def input_choice(problem: Problem, kind: str, case: str = "") -> str:
    return "/".join(filter(None, (problem.name, kind, case)))


def _input_choices(problem: Problem) -> Iterator[tuple[str, str]]:
    """Each public input, and each case with its own input or else with the first public one."""
    kinds = requests.public_inputs(problem.package)
    for kind in kinds:
        yield input_choice(problem, kind), f"{problem}: {kind}"
    for case in problem.package.manifest.cases:
        if case.name and (own := requests.input_of(case)) in kinds:
            yield input_choice(problem, own, case.name), f"{problem}: case {case.name}"
        elif case.name and kinds:
            yield input_choice(problem, kinds[0], case.name), f"{problem}: case {case.name}, on {kinds[0]}"


def request_from(values: dict[str, Any], rules: PracticeRules) -> Request:
    """`values` has RunForm's fields, which the API names alike."""
    sites, site_nodes = requests.read_sites(values["sites"])
    request = Request(
        sites=sites,
        site_nodes=site_nodes,
        wish=shape_forms.wish(values),
        input_kind=values["input"],
        gpus=values.get("gpus", 0),
        arguments=requests.read_words(values["arguments"], "arguments"),
        environment=requests.read_environment(values["environment"]),
        **{name: values[name] for name in TAKEN_AS_GIVEN},
    )
    if not values["job"]:
        return request
    return request.over_job_file(values["job"].read(job_files.MAX_BYTES + 1), values["encoding"], rules)
