import importlib
import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
application = get_wsgi_application()
importlib.import_module("portal.urls")  # Once before gunicorn forks, not on each process's first request.
