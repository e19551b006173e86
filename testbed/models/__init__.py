from testbed.models import blocks, bookings, interactive  # noqa: F401 (imported by module)
from testbed.models.discovery import Discovery
from testbed.models.health import Health, Incident, MaintenanceWindow, Reading
from testbed.models.jobs import Job, JobQueue, Run
from testbed.models.monitoring import Monitoring, SiteMonitoring, WebhookMessage
from testbed.models.provisioning import (
    KeyChange,
    ManualRequest,
    Provisioning,
    Repair,
    SiteAccount,
    SiteClosure,
    SiteSuspension,
    Survey,
    Teardown,
)
from testbed.models.routes import Route
from testbed.models.sites import Site

__all__ = [
    "Discovery",
    "Health",
    "Incident",
    "Job",
    "JobQueue",
    "KeyChange",
    "MaintenanceWindow",
    "ManualRequest",
    "Monitoring",
    "Provisioning",
    "Reading",
    "Repair",
    "Route",
    "Run",
    "Site",
    "SiteAccount",
    "SiteClosure",
    "SiteMonitoring",
    "SiteSuspension",
    "Survey",
    "Teardown",
    "WebhookMessage",
]
