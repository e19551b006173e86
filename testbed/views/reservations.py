from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from accounts.permissions import person_of
from testbed.reservations import bookings, capacity
from testbed.reservations.forms import CalendarForm
from testbed.views.access import managed_site


@login_required
def edit_calendar(request: HttpRequest, name: str) -> HttpResponse:
    site = managed_site(request, name)
    form = CalendarForm(request.POST or None, instance=capacity.calendar_of(site))
    if form.is_valid():
        bookings.save_calendar(form.instance, person_of(request))
        messages.success(request, "Saved.")
        return redirect(site)
    return render(request, "reservations/site_settings.html", {"form": form, "site": site})
