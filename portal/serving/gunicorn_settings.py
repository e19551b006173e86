"""gunicorn's settings under `gridchallenge serve`."""

import os

from portal.serving import arrivals

worker_class = "gthread"
workers = min(4, os.cpu_count() or 1)
threads = arrivals.THREADS
preload_app = True
timeout = 120
loglevel = "warning"
control_socket_disable = True  # It would be a file in the user's home.
