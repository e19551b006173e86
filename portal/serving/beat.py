"""The Celery application that `serve` gives to beat, which only sends tasks by name and needs no models."""

from celery import Celery

app = Celery("gridchallenge", fixups=[])
app.config_from_object("django.conf:settings", namespace="CELERY")
