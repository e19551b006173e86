from django.urls import path

from testbed.views import site_page, status

urlpatterns = [
    path("status/", status.status, name="status"),
    path("sites/<slug:name>/", site_page.detail, name="site"),
    path("sites/<slug:name>/check/", site_page.check_now, name="site-check"),
]
