from testbed.urls import blocks, health, interactive, provisioning, reservations

urlpatterns = [
    *blocks.urlpatterns,
    *health.urlpatterns,
    *interactive.urlpatterns,
    *provisioning.urlpatterns,
    *reservations.urlpatterns,
]
