from django.urls import path

from testbed.views import catalogues, monitoring, site_page, status

urlpatterns = [
    path("status/", status.status, name="status"),
    path("sites/", status.overview, name="site-overview"),
    path("sites.xml", catalogues.export, name="catalogue-export"),
    path("import-sites/", catalogues.import_sites, name="catalogue-import"),
    path("monitoring/", monitoring.for_all_sites, name="monitoring"),
    path("sites/<slug:name>/", site_page.detail, name="site"),
    path("sites/<slug:name>/check/", site_page.check_now, name="site-check"),
    path("sites/<slug:name>/confirm-fork/", site_page.confirm_fork, name="site-confirm-fork"),
    path("sites/<slug:name>/jobs/", site_page.jobs, name="site-jobs"),
    path("sites/<slug:name>/incidents/", site_page.incidents, name="site-incidents"),
    path("sites/<slug:name>/monitoring/", monitoring.for_one_site, name="site-monitoring"),
    path("sites/<slug:name>/maintenance/", monitoring.plan_maintenance, name="site-maintenance"),
    path(
        "sites/<slug:name>/maintenance/<int:key>/end/",
        monitoring.end_maintenance,
        name="site-maintenance-end",
    ),
]
