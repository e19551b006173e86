from django.urls import path

from testbed.views import connect, my_sites, site_accounts, sites

urlpatterns = [
    path("me/sites/", my_sites.my_sites, name="my-sites"),
    path("me/sites/<slug:name>/selftest/", my_sites.retry_my_selftest, name="my-selftest"),
    path("me/downloads/<str:file>", my_sites.download, name="my-download"),
    path("events/<slug:event>/readiness/", my_sites.readiness, name="readiness"),
    path("events/<slug:event>/readiness/<int:person>/", my_sites.person_readiness, name="person-readiness"),
    path("gridchallenge-agent.pyz", connect.download_agent, name="agent-download"),
    path("portal-keys/", connect.portal_keys, name="portal-keys"),
    path("add-site/", sites.add, name="site-new"),
    path("sites/<slug:name>/edit/", sites.edit, name="site-edit"),
    path("sites/<slug:name>/administrators/", sites.administrators, name="site-administrators"),
    path(
        "sites/<slug:name>/administrators/<int:person>/remove/",
        sites.remove_administrator,
        name="site-administrator-remove",
    ),
    path("sites/<slug:name>/connect/", connect.connect, name="site-connect"),
    path("sites/<slug:name>/host-key/", connect.confirm_host_key, name="site-host-key"),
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
