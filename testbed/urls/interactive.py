from django.urls import path

from testbed.views import interactive

urlpatterns = [path("sites/<slug:name>/interactive/", interactive.edit, name="site-interactive")]
