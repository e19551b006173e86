from testbed.models.health import Health, Incident, MaintenanceWindow, Reading
from testbed.models.jobs import Job, JobQueue
from testbed.models.monitoring import Monitoring, SiteMonitoring, WebhookMessage
from testbed.models.provisioning import Provisioning, SiteAccount
from testbed.models.sites import Site

__all__ = [
    "Health",
    "Incident",
    "Job",
    "JobQueue",
    "MaintenanceWindow",
    "Monitoring",
    "Provisioning",
    "Reading",
    "Site",
    "SiteAccount",
    "SiteMonitoring",
    "WebhookMessage",
]
