"""How a pause finds new processes."""

import os
import pwd
import subprocess

from testbed.onsite.agent.quiet import pausing


def test_a_process_is_found_whose_fork_was_unfinished_at_the_last_look(monkeypatch):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        # Its pid was counted before /proc listed it, and nothing else has started since.
        monkeypatch.setattr(pausing, "_newest_pid", lambda: child.pid)
        monkeypatch.setattr(pausing, "_pids", set)
        pause = pausing.Pause({os.getuid(): pwd.getpwuid(os.getuid()).pw_name})
        pause.poll()
        assert list(pause.processes) == [child.pid]
