from testbed.urls import health, provisioning

urlpatterns = [*health.urlpatterns, *provisioning.urlpatterns]
