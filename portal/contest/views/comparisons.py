from django.http import HttpRequest, HttpResponse

from accounts.models import Event


def compare(request: HttpRequest, event: Event, number: int) -> HttpResponse:
    raise NotImplementedError
