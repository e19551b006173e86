"""Each result gets its cases' verdicts and times from its report, so that points need load no report."""

from typing import Any

from django.db import migrations, models

from portal.contest.formats.ranking import median

RESULTS = ("submission", "rejudgedentry", "runoffentry")


def by_case(rounds: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    found: dict[str, list[dict[str, Any]]] = {}
    for one in rounds:
        found.setdefault(one.get("case", ""), []).append(one)
    return found


def case_facts(report: dict[str, Any]) -> dict[str, Any]:
    reference = dict(report.get("validated_reference", {}))
    for case, rounds in by_case(report.get("reference", [])).items():
        reference[case] = median([one["seconds"] for one in rounds])
    facts = {}
    for case, rounds in by_case(report.get("rounds", [])).items():
        verdict = next((one["verdict"] for one in rounds if one["verdict"] != "accepted"), "accepted")
        seconds = median([one["seconds"] for one in rounds]) if verdict == "accepted" else None
        facts[case] = {"verdict": verdict, "seconds": seconds, "reference": reference.get(case)}
    return facts


def fill(apps: Any, schema_editor: Any) -> None:
    for name in RESULTS:
        results = apps.get_model("contest", name).objects
        # One report at a time: each can hold a megabyte of build log.
        for key in list(results.exclude(verdict="").values_list("pk", flat=True)):
            row = results.filter(pk=key)
            row.update(case_facts=case_facts(row.values_list("report", flat=True).get()))


class Migration(migrations.Migration):
    dependencies = [("contest", "0019_problem_dates")]

    operations = [
        *(
            migrations.AddField(name, "case_facts", models.JSONField(blank=True, default=dict))
            for name in RESULTS
        ),
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
