"""/healthz and /metrics. They are answered before any middleware that needs the database or a session."""

import shutil
from collections.abc import Callable

from django.conf import settings
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import generate_latest

from accounts.models import Installation
from portal.server.operations import heartbeat, metrics

MIN_FREE_BYTES = 200 * 1024 * 1024  # Room for the largest request.


def middleware(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def answer(request: HttpRequest) -> HttpResponse:
        view = {"/healthz": healthz, "/metrics": prometheus}.get(request.path.removesuffix("/"))
        if view is None:
            return get_response(request)
        response = view(request)
        response["Cache-Control"] = "no-store"
        return response

    return answer


def healthz(request: HttpRequest) -> HttpResponse:
    checks = {
        "database": _database_answers(),
        "background_work": heartbeat.is_recent(),
        "disk": shutil.disk_usage(settings.DATA_DIR).free > MIN_FREE_BYTES,
    }
    is_healthy = all(checks.values())
    return JsonResponse({"ok": is_healthy, "checks": checks}, status=200 if is_healthy else 503)


def prometheus(request: HttpRequest) -> HttpResponse:
    if not constant_time_compare(
        request.headers.get("Authorization", ""), f"Bearer {settings.METRICS_TOKEN}"
    ):
        detail = "Send the token in the data folder's keys/metrics-token as a bearer token."
        return JsonResponse({"detail": detail}, status=401, headers={"WWW-Authenticate": "Bearer"})
    text = generate_latest(metrics.PortalCollector())
    return HttpResponse(text, content_type="text/plain; version=0.0.4; charset=utf-8")


def _database_answers() -> bool:
    try:
        Installation.objects.exists()
    except DatabaseError:
        return False
    return True
