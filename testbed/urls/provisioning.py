from django.urls import path

from testbed.views import connect, my_sites, sites

urlpatterns = [
    path("me/sites/", my_sites.my_sites, name="my-sites"),
    path("gridchallenge-agent.pyz", connect.download_agent, name="agent-download"),
    path("add-site/", sites.add, name="site-new"),
    path("sites/<slug:name>/edit/", sites.edit, name="site-edit"),
    path("sites/<slug:name>/connect/", connect.connect, name="site-connect"),
    path("sites/<slug:name>/host-key/", connect.confirm_host_key, name="site-host-key"),
]
