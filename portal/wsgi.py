import gc
import importlib
import os

from django.core.wsgi import get_wsgi_application

from portal.server.serving.arrivals import RequestLimiter

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
application = RequestLimiter(get_wsgi_application())
importlib.import_module("portal.urls")  # Load the views before gunicorn forks, not on a first request.
gc.freeze()  # The garbage collector's writes would copy these shared pages into each forked process.
