from django.apps import AppConfig


class ContestConfig(AppConfig):
    name = "portal.contest"
    label = "contest"
