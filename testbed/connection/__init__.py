"""Talking to a site's front end as the judge."""
