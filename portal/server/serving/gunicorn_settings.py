"""gunicorn's settings under `gridchallenge serve`."""

import os
import threading

from gunicorn.http import message

from portal.server.serving import arrivals

worker_class = "gthread"
workers = min(4, os.cpu_count() or 1)
threads = arrivals.THREADS
preload_app = True
timeout = 120
# A practice run's 8,000 characters of arguments take up to 96,000 bytes in a query. gunicorn's setting alone
# gives only a choice between 8,190 and no limit at all.
limit_request_line = message.MAX_REQUEST_LINE = 128 * 1024
loglevel = "warning"
control_socket_disable = True  # gunicorn would create the socket in the user's home.


def post_worker_init(worker: object) -> None:
    # The watchdog needs Django, which isn't loaded when gunicorn reads this file.
    from portal.server.operations import watchdog

    threading.Thread(target=watchdog.Watchdog().run, name="watchdog", daemon=True).start()
