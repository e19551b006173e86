import os
import subprocess

import pytest

from testbed.schedulers.adapter import CommandOutput
from testbed.schedulers.registry import ADAPTERS


class StandIns:
    """Runs an adapter's commands, with shell scripts in place of the scheduler's programs."""

    def __init__(self, folder):
        self.folder, self.outputs = folder, []
        self.environment = {"PATH": f"{folder}:{os.defpath}"}

    def printing(self, text):
        path = self.folder / f"printed.{len(list(self.folder.glob('printed.*')))}"
        path.write_text(text)
        return f"cat {path}"

    def run(self, argv, **programs):
        for name, text in programs.items():
            (self.folder / name).write_text(f'#!/bin/bash\necho {name} "$@" >>{self.folder}/calls\n{text}\n')
            (self.folder / name).chmod(0o755)
        done = subprocess.run(
            argv, env=self.environment, cwd=self.folder, capture_output=True, text=True, timeout=120
        )
        self.outputs.append(CommandOutput(done.returncode, done.stdout, done.stderr))
        return self.outputs[-1]

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    def cluster_state(self, scheduler, queue, **programs):
        adapter = ADAPTERS[scheduler]
        outputs = [self.run(argv, **programs) for argv in adapter.cluster_state_commands(queue)]
        return adapter.parse_cluster_state(outputs, queue)


@pytest.fixture
def stand_ins(tmp_path):
    return StandIns(tmp_path)
