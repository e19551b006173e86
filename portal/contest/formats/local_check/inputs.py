"""Inputs, their answers and the checking of outputs, as far as the kit's public programs allow."""

from __future__ import annotations

import dataclasses
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from portal.contest.formats.local_check import fragments, running
from portal.contest.formats.local_check.building import Builder
from portal.contest.formats.local_check.settings import DATA_FOLDER, Case, CheckFailed, DataSet

WRONG = 42
MB = 1 << 20
UNASKED_MB = 1024  # A larger data set or set of fragments is made only for a case that is asked for by name.


class Unavailable(Exception):
    """A case can't be tried with this kit or on this machine. The message says why."""


class Inputs:
    def __init__(
        self, builder: Builder, seed: str, data: Mapping[str, Path], deal: Mapping[str, Any]
    ) -> None:
        """`data` says where the participant keeps data sets."""
        self.builder, self.seed, self.data, self.deal = builder, seed, data, deal
        self.settings, self.kit, self.scratch = builder.settings, builder.kit, builder.scratch
        self.latest: dict[tuple[str, str], tuple[Path, Path | None]] = {}

    def require(self, case: Case) -> None:
        """Raise Unavailable if no machine could try the case with this kit."""
        if case.data and not self._declared(case.data).public:
            raise Unavailable("its data set is hidden")
        if not (case.data or self.settings.generator):
            raise Unavailable("the kit has no generator")

    def of(self, case: Case, *, is_asked_for: bool) -> tuple[Path, Path | None]:
        """The input, and its answer if the kit can tell it. Cases that differ only in shape share them."""
        key = (case.kind, case.data)
        if key not in self.latest:
            answer = None
            if case.data:
                data = self._declared(case.data)
                given = self._data_set(data, is_asked_for)
                answer = self.kit / data.answer if data.answer else None
            elif self.settings.fragments:
                given, answer = self._fragments(case.kind, is_asked_for)
            else:
                given = self.scratch / "input" / self.settings.file_name
                self._generate([case.kind], self.seed, given)
            self.latest = {key: (given, answer or self._answer(case, given))}
        return self.latest[key]

    def dealt(self, given: Path, ranks: int) -> list[Path]:
        """What each rank gets of an input."""
        if not self.settings.fragments:
            return [given] * ranks
        return fragments.deal(given, ranks, self.deal, self.scratch / "dealt")

    def is_right(self, given: Path, answer: Path, output: Path) -> bool:
        if not self.settings.checker:
            return output.read_bytes().split() == answer.read_bytes().split()
        checker = self.builder.tool(self.settings.checker)
        if self.settings.fragments:
            given = self.scratch / "dealt" / fragments.FOR_CHECKER
        checked = subprocess.run([*checker.command, str(given), str(answer), str(output)])
        if checked.returncode != WRONG:
            checked.check_returncode()
        return checked.returncode == 0

    def _declared(self, name: str) -> DataSet:
        return next(one for one in self.settings.data if one.name == name)

    def _data_set(self, data: DataSet, is_asked_for: bool) -> Path:
        kept = self.kit / DATA_FOLDER / data.name
        for path in (self.data.get(data.name), kept, Path(data.path) if data.path else None):
            if path and path.exists():
                return path
        if not data.generate:
            raise Unavailable(f"get the data set {data.name}, and add --data {data.name}=PATH")
        if data.size_mb > UNASKED_MB and not is_asked_for:
            raise Unavailable(f"name it with --case to make its data set of {data.size_mb:,} MB")
        print(f"Making {kept}, of up to {data.size_mb:,} MB. It is kept for next time.", flush=True)
        draft = kept.with_name(f".{kept.name}")
        try:
            self._generate([data.generate], data.seed, draft)
            return draft.replace(kept)
        finally:
            draft.unlink(missing_ok=True)

    def _fragments(self, kind: str, is_asked_for: bool) -> tuple[Path, Path]:
        """A folder with all of them, as one rank would get it, and the answer."""
        folder, told = self.scratch / "fragments", self.scratch / "told"
        self.latest = {}
        shutil.rmtree(folder, ignore_errors=True)

        def make(number: int) -> None:
            self._generate([kind, "fragment", str(number)], self.seed, folder / str(number))

        self._generate([kind, "count"], self.seed, told)
        count = int(told.read_bytes())
        make(0)
        size_mb = count * (folder / "0").stat().st_size // MB
        if size_mb > shutil.disk_usage(folder).free // MB:
            raise Unavailable(
                f"its fragments take about {size_mb:,} MB, and {tempfile.gettempdir()} has less"
            )
        if size_mb > UNASKED_MB and not is_asked_for:
            raise Unavailable(f"name it with --only or --case to make about {size_mb:,} MB of fragments")
        with ThreadPoolExecutor(len(running.available_cpus())) as pool:
            list(pool.map(make, range(1, count)))
        (folder / fragments.OWNERS).write_bytes(fragments.listed([0] * count))
        self._generate([kind, "answer"], self.seed, told)
        return folder, told

    def _generate(self, arguments: list[str], seed: str, target: Path) -> None:
        assert self.settings.generator
        command = [*self.builder.tool(self.settings.generator).command, *arguments]
        target.parent.mkdir(exist_ok=True)
        with target.open("wb") as file:
            subprocess.run(command, input=f"{seed}\n".encode(), stdout=file, check=True)

    def _answer(self, case: Case, given: Path) -> Path | None:
        """It is started as the reference is: as one plain process, unless a harness makes it an entry."""
        settings = self.settings
        if not settings.answers_from:
            return None
        case = dataclasses.replace(case, seconds=0, cpus=0)
        if settings.hand_in:
            program = self.builder.tool_in_harness(settings.answers_from)
        else:
            program = self.builder.tool(settings.answers_from)
            settings, case = (
                dataclasses.replace(settings, type="single", sites=1),
                dataclasses.replace(case, count=1),
            )
        made = running.run(settings, program, case, [given] * case.count, self.scratch / "answer")
        if made.failure:
            raise CheckFailed(f"{settings.answers_from}, which gives the answers, {made.failure}.")
        return made.output
