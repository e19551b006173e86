import gc
import importlib
import os

from django.core.wsgi import get_wsgi_application

from portal.serving import connections
from portal.serving.arrivals import Reception

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
application = Reception(connections.lent_to(get_wsgi_application()))
importlib.import_module("portal.urls")  # Once before gunicorn forks, not on each process's first request.
gc.freeze()  # Collecting would write to these objects, and so copy their memory into each process.
