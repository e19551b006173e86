from testbed.urls import blocks, health, interactive, provisioning, reservations, shapes, spanning

urlpatterns = [
    *blocks.urlpatterns,
    *health.urlpatterns,
    *interactive.urlpatterns,
    *provisioning.urlpatterns,
    *reservations.urlpatterns,
    *shapes.urlpatterns,
    *spanning.urlpatterns,
]
