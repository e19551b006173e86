from testbed.jobs.adapter import Adapter
from testbed.jobs.fork import Fork

ADAPTERS: dict[str, Adapter] = {"fork": Fork()}
