from testbed.jobs.submission import ADAPTERS
from testbed.models import Site

__all__ = ["ADAPTERS", "machine_lock", "why_unusable"]


def machine_lock(site: Site) -> str | None:
    """The file that timed runs hold, if they share a machine with anything else of the portal's."""
    adapter = ADAPTERS.get(site.scheduler)
    return site.machine_lock or ("machine.lock" if adapter and adapter.shares_front_end else None)


def why_unusable(site: Site) -> str:
    """Why no job may ever be sent to the site as it is set up, or nothing."""
    if site.scheduler not in ADAPTERS:
        named = f"The portal has no adapter for {site.scheduler}" if site.scheduler else "No scheduler is set"
        return f"{named}, so no job can run on this site."
    listed = site.catalogue_settings.get("scheduler", "fork")
    if site.scheduler == "fork" and listed != "fork":
        return (
            f"Its catalogue names {listed or 'no scheduler'}, but the site is set to run jobs on its "
            "front end. None runs until that is confirmed on the site's page."
        )
    return ""
