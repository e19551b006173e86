#!/usr/bin/env python3
"""Django's commands, on the data folder named by GRIDCHALLENGE_DATA."""

import os

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
    execute_from_command_line()
