from django.urls import path

from testbed.views import blocks

urlpatterns = [
    path("sites/<slug:name>/blocks/", blocks.blocks, name="site-blocks"),
    path("sites/<slug:name>/blocks/settings/", blocks.settings, name="site-block-settings"),
]
