"""The pages about sites."""

from django.urls import path

from testbed.views import (
    catalogues,
    my_sites,
    site_accounts,
    site_connection,
    site_discovery,
    site_monitoring,
    site_page,
    site_settings,
    site_setup,
    status,
)

urlpatterns = [
    # Status and health.
    path("status/", status.status, name="status"),
    path("status/routes/", status.routes_between_sites, name="routes"),
    path("status/resources.csv", status.resources_csv, name="resources-csv"),
    path("sites/", status.overview, name="site-overview"),
    path("sites.xml", catalogues.export, name="catalogue-export"),
    path("import-sites/", catalogues.import_sites, name="catalogue-import"),
    path("monitoring/", site_monitoring.for_all_sites, name="monitoring"),
    path("sites/<slug:name>/", site_page.detail, name="site"),
    path("sites/<slug:name>/check/", site_page.check_now, name="site-check"),
    path("sites/<slug:name>/confirm-fork/", site_page.confirm_fork, name="site-confirm-fork"),
    path("sites/<slug:name>/jobs/", site_page.jobs, name="site-jobs"),
    path("sites/<slug:name>/incidents/", site_page.incidents, name="site-incidents"),
    path("sites/<slug:name>/monitoring/", site_monitoring.for_one_site, name="site-monitoring"),
    path("sites/<slug:name>/maintenance/", site_monitoring.plan_maintenance, name="site-maintenance"),
    path(
        "sites/<slug:name>/maintenance/<int:key>/end/",
        site_monitoring.end_maintenance,
        name="site-maintenance-end",
    ),
    # Blocks, interactive use and bookings.
    path("sites/<slug:name>/blocks/", site_page.blocks, name="site-blocks"),
    path("sites/<slug:name>/blocks/settings/", site_settings.blocks, name="site-block-settings"),
    path("sites/<slug:name>/interactive/", site_settings.interactive_use, name="site-interactive"),
    path("sites/<slug:name>/bookings/", site_settings.calendar, name="site-bookings"),
    # Participants' logins, setting a site up, and its accounts.
    path("me/sites/", my_sites.my_sites, name="my-sites"),
    path("me/sites/<slug:name>/selftest/", my_sites.retry_my_selftest, name="my-selftest"),
    path("me/downloads/<str:file>", my_sites.download, name="my-download"),
    path("events/<slug:event>/readiness/", my_sites.everyones_readiness, name="readiness"),
    path("events/<slug:event>/readiness/<int:person>/", my_sites.person_readiness, name="person-readiness"),
    path("gridchallenge-agent.pyz", site_connection.download_agent, name="agent-download"),
    path("portal-keys/", site_connection.portal_keys, name="portal-keys"),
    path("add-site/", site_setup.add, name="site-new"),
    path("sites/<slug:name>/edit/", site_setup.edit, name="site-edit"),
    path("sites/<slug:name>/discovery/", site_discovery.proposal, name="site-discovery"),
    path("sites/<slug:name>/discovery/look/", site_discovery.look_again, name="site-discovery-look"),
    path("sites/<slug:name>/discovery/confirm/", site_discovery.confirm, name="site-discovery-confirm"),
    path("sites/<slug:name>/remove/", site_setup.remove, name="site-remove"),
    path("sites/<slug:name>/administrators/", site_setup.administrators, name="site-administrators"),
    path(
        "sites/<slug:name>/administrators/<int:person>/remove/",
        site_setup.remove_administrator,
        name="site-administrator-remove",
    ),
    path("sites/<slug:name>/connect/", site_connection.connect, name="site-connect"),
    path("sites/<slug:name>/host-key/", site_connection.confirm_host_key, name="site-host-key"),
    path("sites/<slug:name>/accounts/", site_accounts.accounts, name="site-accounts"),
    path(
        "sites/<slug:name>/accounts/<int:account>/", site_accounts.change_account, name="site-account-change"
    ),
    path(
        "sites/<slug:name>/suspensions/<int:suspension>/lift/",
        site_accounts.lift_suspension,
        name="site-suspension-lift",
    ),
    path("sites/<slug:name>/plan/", site_accounts.plan, name="site-plan"),
    path("sites/<slug:name>/plan/request/", site_accounts.download_request, name="site-request"),
    path("sites/<slug:name>/plan/reply/", site_accounts.upload_reply, name="site-reply"),
    path("sites/<slug:name>/teardown/", site_accounts.tear_down, name="site-teardown"),
]
