"""What real schedulers printed, as kept in tests/inputs/schedulers."""

import re

from testbed.schedulers.adapter import CommandOutput
from tests.support.paths import INPUTS

RECORDS = INPUTS / "schedulers"


def recorded(file, command):
    pattern = rf"^\$ [^\n]*{re.escape(command)}[^\n]*\n(.*?)^\[rc=(\d+)"
    text, status = re.search(pattern, (RECORDS / file).read_text(), re.MULTILINE | re.DOTALL).groups()
    stdout, _, stderr = text.partition("[stderr] ")
    return CommandOutput(int(status), stdout, stderr.replace("[stderr] ", ""))
