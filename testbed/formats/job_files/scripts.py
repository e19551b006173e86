"""Slurm and PBS scripts: the directives, and the one command that runs the program."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from accounts.formats.messages import listed
from testbed.formats.job_files import launchers, pbs, records, shell, slurm
from testbed.formats.job_files.allocations import Allocation, directive_words
from testbed.formats.job_files.launchers import Launch
from testbed.formats.job_files.records import Findings, JobFileError
from testbed.formats.job_files.shell import Command, Word
from testbed.formats.job_files.shell_variables import Variables

DIRECTIVE = re.compile(r"(?m)^[ \t]*+#(SBATCH|PBS|(?:BSUB|PJM|\$)(?=[ \t]++-))(?![^\s\ufffd-])(.*)")
SHELL = re.compile(r"\s*+#!.{0,100}\b(?:ba|z|k|t?c|da)?sh\b")
_READERS = {"SBATCH": slurm, "PBS": pbs}
_OTHER_SYSTEMS = {"BSUB": "LSF", "PJM": "Fujitsu's scheduler", "$": "Grid Engine"}
# What scripts do around their program: load software, build, move files and report.
_SETUP_COMMANDS = re.compile(
    r"""module|ml|source|\.|conda|mamba|spack|pip3?|set|shopt|ulimit|umask|limit|trap|wait|sleep|true|false|:
    |test|\[\[?|cd|pushd|popd|pwd|ls|cp|mv|rm|ln|mkdir|rmdir|touch|chmod|tar|g?(?:un)?zip|rsync|scp|wget|curl|git
    |echo|printf|cat|tee|head|tail|e?grep|sed|awk|sort|uniq|wc|cut|tr|diff|cmp|find|xargs|bc|expr|seq|mail|local
    |date|hostname|uname|whoami|id|which|type|printenv|lscpu|nproc|free|df|du|ldd|nvidia-smi|return|exit|shift
    |scontrol|squeue|sacct|sstat|sinfo|seff|sbcast|qstat|make|cmake|cc|CC|ftn|gcc|g\+\+|gfortran|clang(?:\+\+)?
    |i(?:cc|cx|cpc|cpx|fort|fx)|nvcc|javac|mpii?(?:cc|CC|cxx|cpc|c\+\+|f77|f90|fort)""",
    re.VERBOSE,
)
_SITE_VARIABLES = re.compile(r"(?:\w+_|PYTHON|CLASS|MAN|MODULE|C)?PATH|LD_PRELOAD|(?:SLURM|SRUN|PBS)_\w+")


@dataclass(frozen=True)
class _Step:
    """A command that may be the program. Its findings count only if it is chosen."""

    command: Command
    launch: Launch
    environment: dict[str, tuple[Word, int]]
    found: Findings

    @property
    def likelihood(self) -> int:
        launch = self.launch
        if launch.name in ("", launch.interpreter, "eval") or _SETUP_COMMANDS.fullmatch(launch.tool):
            return 1 if launch.launcher or launch.name == "eval" else 0
        if launch.name.partition(".")[0].lower() == "solve":
            return 5
        return 4 if launch.launcher else 3 if launch.interpreter or "/" in launch.words[0].text else 2


def read(text: str, found: Findings) -> None:
    wanted = _directives(text, found)
    is_shell = SHELL.match(text) or not text.lstrip().startswith("#!")
    steps = _steps(text, wanted) if is_shell else []
    best = max((step.likelihood for step in steps), default=0)
    programs = [step for step in steps if best and step.likelihood == best]
    if len(programs) > 1:
        lines = listed([f"{step.launch.name[:40]} on line {step.command.line}" for step in programs])
        found.refuse(JobFileError(f"The script runs several programs: {lines}. Keep one.", ambiguous=True))
    if ignored := [step for step in steps if step.likelihood < max(best, 1)]:
        names = [
            f"{(step.launch.name or step.command.words[0])[:40]} (line {step.command.line})"
            for step in ignored
        ]
        found.notes.append(f"Only the program is run, and none of: {listed(names)}.")
    for step in programs[::-1]:
        found.absorb(step.found)
        _check(step, found)
    if not programs and not DIRECTIVE.search(text):
        raise JobFileError("The script has no #SBATCH or #PBS line, and starts no program.")
    if not programs:
        found.notes.append("No command starts a program, so it gets no arguments and no variables from one.")
    launch = programs[0].launch if programs else Launch([], launcher="srun" if is_shell else "")
    environment = {name: (Word(value), 0) for name, value in wanted.environment.items()}
    _set_environment(programs[0].environment if programs else environment, found)
    _set_shape(wanted, launch, found)
    if launch.words:
        program, *arguments = launch.words
        found.set("executable", launch.name if program.unknown else program.text, "the script")
        found.set("arguments", tuple(word.text for word in arguments), "the script")
    own = launch.wanted
    if own.node_mb or own.cpu_mb:
        wanted.node_mb, wanted.cpu_mb = own.node_mb, own.cpu_mb
    limits = {"wall_seconds": own.seconds or wanted.seconds, "memory_mb": wanted.memory_mb}
    found.values |= {name: value for name, value in limits.items() if value}


def _directives(text: str, found: Findings) -> Allocation:
    """Like the schedulers, this stops at the first command."""
    wanted = Allocation(is_scattered=bool(re.search(r"(?m)^[ \t]*+#PBS [^#\n]{0,200}place=\w?scatter", text)))
    code = re.search(r"(?m)^[ \t]*+[^#\s]", text)
    directives, line, position = [], 1, 0
    for count, directive in enumerate(DIRECTIVE.finditer(text)):
        records.check_length(count)
        line, position = line + text.count("\n", position, directive.start()), directive.start()
        if code and position > code.start():
            first = text.count("\n", 0, code.start()) + 1
            message = (
                f"#{directive[1]} on line {line} comes after the command on line {first}, where the "
                "scheduler ignores it. Move it up, or remove it."
            )
            found.refuse(JobFileError(message, ambiguous=True))
            break
        directives.append((directive[1], directive[2], line))
    systems = list(dict.fromkeys(system for system, _, _ in directives))
    if not (known := [system for system in systems if system in _READERS]):
        if systems:
            raise JobFileError(
                f"This is a script for {_OTHER_SYSTEMS[systems[0]]}. Use #SBATCH or #PBS lines."
            )
        return wanted
    if len(known) > 1:
        found.refuse(
            JobFileError("The script has both #SBATCH and #PBS lines. Keep one kind.", ambiguous=True)
        )
    reader = _READERS[known[0]]
    for system, options, line in directives:
        if system == known[0]:
            with found.attempt():
                reader.read_directive(directive_words(options, line), line, wanted, found)
        elif system in _OTHER_SYSTEMS:
            found.pass_over(f"Line {line}", f"it is for {_OTHER_SYSTEMS[system]}")
    wanted.variables |= reader.variables(wanted)
    return wanted


def _steps(text: str, wanted: Allocation) -> list[_Step]:
    given = {
        name: Word(str(value))
        for name, value in (wanted.variables | wanted.environment).items()
        if value is not None
    }
    variables, steps = Variables(given, dict.fromkeys(wanted.environment, 0)), []
    for command, words in _commands(text, variables):
        if command.words[0] == "exit" and not command.inside and command.after not in ("&&", "||"):
            break
        found = Findings()
        launch = launchers.read(words, f"on line {command.line}", found)
        own = {name: Word(value) for name, value in launch.wanted.environment.items()} | launch.environment
        environment = variables.environment() | {name: (word, command.line) for name, word in own.items()}
        steps.append(_Step(command, launch, environment, found))
        records.check_length(len(steps))
    return steps


def _commands(text: str, variables: Variables) -> Iterator[tuple[Command, list[Word]]]:
    """Yield each command with its expanded words. `eval` is followed, as many sites' templates use it."""
    for command in shell.commands(text):
        words = variables.run(command) or []
        if words[:1] == [Word("eval")] and not any(word.unknown for word in words):
            for part in shell.commands(" ".join(word.text for word in words[1:])):
                part.redirections += command.redirections
                if inner := variables.run(part):
                    where = {"after": part.after or command.after, "inside": part.inside or command.inside}
                    yield (
                        Command(command.line, words=part.words, redirections=part.redirections, **where),
                        inner,
                    )
        elif words:
            yield command, words


def _check(step: _Step, found: Findings) -> None:
    command, words = step.command, step.launch.words
    source = f"{step.launch.name[:40] or command.words[0][:40]} on line {command.line}"
    if command.inside:
        block = "an if" if command.inside == "if" else f"a {command.inside}"
        found.refuse(JobFileError(f"{source} is inside {block}. A run starts its program once."))
    if step.launch.name in ("sbatch", "qsub"):
        found.refuse(JobFileError(f"{source} submits another script. Give that one."))
    # The folder that a program is in doesn't matter, since the portal builds it.
    in_folder = bool(words) and "/" in words[0].text and not re.search("[$`]", step.launch.name)
    if unknown := [word.unknown for word in words[in_folder:] if word.unknown]:
        found.refuse(records.not_expanded(f"Line {command.line}", unknown))
    signs = [sign.lstrip("0") for sign, target in command.redirections if target != "/dev/null"]
    if command.after.rstrip("&") == "|" or any(sign.startswith("<") for sign in signs):
        found.refuse(records.refusal(f"The input that {source} is fed", records.NO_INPUT))
    if any(">" in sign for sign, _ in command.redirections):
        found.pass_over(f"The redirection on line {command.line}", records.OUTPUT)


def _set_environment(environment: dict[str, tuple[Word, int]], found: Findings) -> None:
    for name, (value, line) in environment.items():
        source = f"{name[:60]} on line {line}" if line else name[:60]
        with found.attempt():
            if _SITE_VARIABLES.fullmatch(name):
                found.pass_over(source, records.SITE_SETTINGS)
            elif value.unknown:
                raise records.not_expanded(source, [value.unknown])
            else:
                found.set_variable(name, value.text, source)


def _set_shape(wanted: Allocation, launch: Launch, found: Findings) -> None:
    own = launch.wanted
    nodes, per_node = own.nodes or wanted.node_count, own.per_node or wanted.per_node
    count = own.tasks or wanted.count
    if not own.tasks and (own.per_node or (own.nodes and not wanted.tasks)):
        count = (nodes or 1) * (per_node or 1)
    if launch.launcher == "mpirun" and per_node:  # It fills one node before the next.
        nodes = min(nodes or count, -(-count // per_node))
    if not launch.launcher and count > 1:
        found.notes.append(
            f"The script asks for {count} tasks, but without srun or mpirun it starts one process."
        )
        count = 1
    kind = "mpi" if launch.launcher == "mpirun" or (count > 1 and own.mpi != "none") else ""
    if kind and launch.launcher == "srun" and not own.mpi:
        found.notes.append(
            f"The {count} tasks are taken for MPI's. If they are not, choose the type multiple."
        )
    if wanted.copies > 1:
        if kind or count > 1:
            raise JobFileError(f"The array asks for {wanted.copies} parallel jobs. A file can describe one.")
        count, nodes = wanted.copies, None
        found.notes.append(f"The array is {count} processes, numbered from 0 in GRIDCHALLENGE_RANK.")
    kind = kind or ("java" if launch.interpreter == "java" else "multiple" if count > 1 else "single")
    found.values |= {"type": kind, "count": count} | ({"nodes": min(nodes, count)} if nodes else {})
    size = (1, 1) if wanted.copies > 1 else (count, min(nodes or 1, count))
    if gpus := own.gpus(*size) or wanted.gpus(*size):
        found.values["gpus"] = gpus
