"""Earlier erasures left "account NAME used ..." in the reports of disturbed rounds.

Those names are forgotten by now, so they are known by having a site's prefix and no owner.
"""

import json
import re
from typing import Any

from django.db import migrations, models


def scrub(apps: Any, schema_editor: Any) -> None:
    people = apps.get_model("accounts", "Person").objects
    if not people.exclude(erased_at=None).filter(account_stem="").exists():
        return
    policies = apps.get_model("testbed", "Provisioning").objects.values_list("policy", flat=True)
    prefixes = tuple({policy["prefix"] for policy in policies if policy.get("prefix")})
    stems = people.exclude(account_stem="").values_list("account_stem", flat=True)
    owned = {prefix + stem for prefix in prefixes for stem in stems}
    owned.update(apps.get_model("testbed", "SiteAccount").objects.values_list("name", flat=True))
    owned.update(*apps.get_model("testbed", "Site").objects.values_list("judge_user", "agent_user"))

    def replace(found: re.Match[str]) -> str:
        name = found[0]
        is_owned = name in owned or re.sub(r"-\d+$", "", name) in owned
        return "[erased]" if name.startswith(prefixes) and not is_owned else name

    for model in apps.get_models():
        for field in model._meta.concrete_fields:
            is_text = isinstance(field, models.TextField | models.JSONField)
            if model._meta.app_label not in ("contest", "testbed") or not is_text:
                continue
            quoting = model._base_manager.filter(**{f"{field.name}__icontains": " s of CPU"})
            for key in list(quoting.values_list("pk", flat=True)):
                row = model._base_manager.filter(pk=key)
                old = json.dumps(row.values_list(field.name, flat=True).get())
                if (new := re.sub(r"(?<=account )[\w.-]+(?= used )", replace, old)) != old:
                    row.update(**{field.name: json.loads(new)})


class Migration(migrations.Migration):
    dependencies = [("contest", "0004_quotas_and_extensions"), ("testbed", "0003_job_indexes")]

    operations = [migrations.RunPython(scrub, migrations.RunPython.noop)]
