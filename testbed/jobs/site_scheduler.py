"""What follows from a site's choice of scheduler."""

from testbed.models import Site


def machine_lock(site: Site) -> str | None:
    """The file that timed runs lock, if they share a machine with anything else of the portal's."""
    return site.machine_lock or ("machine.lock" if site.is_fork else None)


def is_unknown(site: Site) -> bool:
    """Whether the site's first check is to find its batch system. An imported site's is set by a person."""
    return not (site.scheduler or site.catalogue_settings)


def why_unusable(site: Site) -> str:
    """Why no job may ever be sent to the site as it is set up, or nothing."""
    if is_unknown(site):
        return "The portal has yet to find out which batch system this site has. No job runs until then."
    if site.adapter is None:
        named = f"The portal has no adapter for {site.scheduler}" if site.scheduler else "No scheduler is set"
        return f"{named}, so no job can run on this site."
    listed = site.catalogue_settings.get("scheduler", "fork")
    if site.scheduler == "fork" and listed != "fork":
        return (
            f"Its catalogue names {listed or 'no scheduler'}, but the site is set to run jobs on its "
            "front end. None runs until that is confirmed on the site's page."
        )
    return ""
