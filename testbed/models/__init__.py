from testbed.models.health import Health, HealthChange
from testbed.models.jobs import Job, JobQueue
from testbed.models.provisioning import Provisioning, SiteAccount
from testbed.models.sites import Site

__all__ = ["Health", "HealthChange", "Job", "JobQueue", "Provisioning", "Site", "SiteAccount"]
