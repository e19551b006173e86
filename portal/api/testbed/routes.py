"""The routes between sites."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Router

from portal.api.common import Output
from testbed.jobs import routes

router = Router(tags=["sites"])


class SiteRoute(Output):
    origin: str
    target: str
    kind: str
    via: list[str]
    round_trip_seconds: float
    bytes_per_second: float
    measured_at: datetime


class SiteRoutes(Output):
    routes: list[SiteRoute]


@router.get("routes", response=SiteRoutes)
def site_routes(request: HttpRequest) -> SiteRoutes:
    """How each pair of sites was last joined: `direct`, `reversed`, or `relayed` by the sites in `via`."""
    return SiteRoutes(
        routes=[
            SiteRoute(
                origin=route.origin.name,
                target=route.target.name,
                kind=route.kind,
                via=route.via,
                round_trip_seconds=route.round_trip_seconds,
                bytes_per_second=route.bytes_per_second,
                measured_at=route.measured_at,
            )
            for route in routes.listed()
        ]
    )
