"""What a running `gridchallenge serve` tells every other process that uses its data folder."""

import dataclasses
import json
from pathlib import Path

from accounts import private_files

FILE_NAME = "runtime.json"


@dataclasses.dataclass(frozen=True)
class Runtime:
    url: str = "http://127.0.0.1:8000"
    redis_socket: str = ""

    @classmethod
    def read(cls, data_dir: Path) -> "Runtime":
        try:
            saved = json.loads((data_dir / FILE_NAME).read_bytes())
        except FileNotFoundError:
            return cls()
        return cls(url=saved["url"], redis_socket=saved["redis_socket"])

    def write(self, data_dir: Path) -> None:
        private_files.write(data_dir / FILE_NAME, json.dumps(dataclasses.asdict(self)).encode())
