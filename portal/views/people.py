"""Pages about people that span the apps."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
