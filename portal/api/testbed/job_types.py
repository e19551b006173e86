from django.http import HttpRequest
from ninja import Router

from portal.api.common import Output
from testbed.jobs import support
from testbed.models import Site

router = Router(tags=["sites"])


class SiteJobTypes(Output):
    name: str
    types: list[str]
    types_across_nodes: list[str]
    nodes: int
    cpus_per_node: int
    gpus_per_node: int


class JobTypes(Output):
    sites: list[SiteJobTypes]


@router.get("job-types", response=JobTypes)
def job_types(request: HttpRequest) -> JobTypes:
    """The job types that each site's test jobs have verified, and its largest size; 0 if unknown."""
    found = {site.name: support.of(site) for site in Site.objects.contactable().select_related("health")}
    return JobTypes(
        sites=[
            SiteJobTypes(
                name=name,
                types=able.types,
                types_across_nodes=able.types_across_nodes,
                nodes=able.nodes,
                cpus_per_node=able.cpus,
                gpus_per_node=able.gpus,
            )
            for name, able in found.items()
        ]
    )
