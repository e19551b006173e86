"""The options of `#SBATCH` lines, and of srun, which shares most of them."""

import re

from testbed.formats.job_files import records
from testbed.formats.job_files.allocations import Allocation, array_size, plain_dashes
from testbed.formats.job_files.records import (
    Findings,
    JobFileError,
    megabytes,
    not_honoured,
    quoted,
    whole_number,
)
from testbed.formats.job_files.shell import Word

HONOURED = (
    *("ntasks", "nodes", "ntasks-per-node", "cpus-per-task", "time", "mem", "mem-per-cpu", "array", "export"),
    *("gres", "gpus", "gpus-per-node", "gpus-per-task"),
)
PASSED_OVER = records.reasons(
    {
        records.OUTPUT: "output error open-mode label unbuffered quiet verbose parsable",
        records.MAIL: "mail-type mail-user",
        records.FOLDER: "chdir workdir",
        records.SITE_SETTINGS: "account partition qos reservation wckey licenses uid gid mcs-label",
        records.SITE_CHOICE: "clusters cluster-constraint constraint prefer nodelist nodefile exclude "
        "switches contiguous network spread-job use-min-nodes batch sockets-per-node cores-per-socket "
        "extra-node-info",
        records.CPUS: "exclusive oversubscribe share overcommit overlap exact mincpus hint distribution "
        "cpu-bind mem-bind cpu-freq threads-per-core ntasks-per-core ntasks-per-socket core-spec thread-spec",
        records.GPUS: "gpu-bind gpu-freq",
        records.LIMITS: "tmp propagate time-min gres-flags cpus-per-gpu mem-per-gpu",
        records.ENVIRONMENT: "get-user-env preserve-env",
        records.NAME: "job-name comment",
        records.STARTING: "begin deadline dependency hold nice priority requeue no-requeue no-kill signal "
        "wait wait-all-nodes kill-on-invalid-dep kill-on-bad-exit reboot ignore-pbs profile acctg-freq "
        "resv-ports",
    }
)
REFUSED = records.reasons(
    {
        records.WHOLE_GPUS: "gpus-per-socket ntasks-per-gpu",
        records.NO_INPUT: "input",
        records.NO_IMAGE: "container container-image",
        records.ONE_PROGRAM: "multi-prog het-group",
    }
)
_LETTERS: dict[str, str] = dict(
    re.findall(
        r"(\w)=(\S+)",
        """A=account a=array B=extra-node-info b=begin C=constraint c=cpus-per-task D=chdir d=dependency
        E=preserve-env e=error F=nodefile G=gpus H=hold i=input J=job-name K=kill-on-bad-exit k=no-kill
        L=licenses l=label M=clusters m=distribution N=nodes n=ntasks O=overcommit o=output p=partition
        Q=quiet q=qos S=core-spec s=oversubscribe t=time u=unbuffered v=verbose W=wait w=nodelist
        x=exclude""",
    )
)
# These take no value, or one only after "=".
_FLAGS = (
    *("contiguous", "exact", "exclusive", "get-user-env", "hold", "ignore-pbs", "kill-on-bad-exit", "label"),
    *("multi-prog", "nice", "no-kill", "no-requeue", "overcommit", "overlap", "oversubscribe", "parsable"),
    *("preserve-env", "propagate", "quiet", "reboot", "requeue", "resv-ports", "share", "spread-job"),
    *("unbuffered", "use-min-nodes", "verbose"),
)
_NAMES = (*HONOURED, *PASSED_OVER, *REFUSED, "tasks-per-node", "mpi")
_TIME = re.compile(r"(?:([0-9]{1,4})-)?([0-9]{1,7})(?::([0-9]{1,7}))?(?::([0-9]{1,7}))?")


def read_directive(words: list[str], line: int, wanted: Allocation, found: Findings) -> None:
    if words[:1] in (["hetjob"], ["packjob"]):
        raise records.refusal(f"{words[0]} on line {line}", records.ONE_PROGRAM)
    if rest := read_options([Word(word) for word in words], f"on line {line}", wanted, found):
        raise JobFileError(f"Line {line} has {quoted(rest[0].text)}, which is not an option of sbatch.")


def read_options(words: list[Word], where: str, wanted: Allocation, found: Findings) -> list[Word]:
    """Return the words after the options."""
    words = words[::-1]
    while words and (
        option := re.fullmatch(r"(--[^=]+|-\w)(=?)(.*)", plain_dashes(words[-1].text), re.DOTALL)
    ):
        value, name = Word(option[3], words.pop().unknown), _long_name(option[1])
        if name and name not in _FLAGS and not (option[2] or option[3]) and words:
            value = words.pop()
        with found.attempt():
            _record(name, option[1][:60], value, where, wanted, found)
    return words[::-1]


def variables(wanted: Allocation) -> dict[str, object]:
    return {
        **dict.fromkeys(("SLURM_NTASKS", "SLURM_NPROCS"), wanted.count),
        **dict.fromkeys(
            ("SLURM_NNODES", "SLURM_JOB_NUM_NODES"), wanted.node_count or (1 if wanted.count == 1 else None)
        ),
        "SLURM_NTASKS_PER_NODE": wanted.per_node,
        "SLURM_CPUS_PER_TASK": wanted.cpus_per_task,
        "SLURM_MEM_PER_NODE": wanted.node_mb,
        "SLURM_MEM_PER_CPU": wanted.cpu_mb,
    }


def _long_name(option: str) -> str:
    """Like Slurm, this accepts any unambiguous prefix of an option's name."""
    if not option.startswith("--"):
        return _LETTERS.get(option[1], "")
    start = option[2:].replace("_", "-")
    names = [start] if start in _NAMES else [name for name in _NAMES if name.startswith(start)]
    return names[0] if len(names) == 1 else ""


def _record(name: str, option: str, given: Word, where: str, wanted: Allocation, found: Findings) -> None:
    source, value = f"{option} {where}", given.text
    if name == "job-name":
        wanted.variables["SLURM_JOB_NAME"] = value
    if not name:
        raise not_honoured(source, option, [f"--{each}" for each in (*HONOURED, *PASSED_OVER)])
    if name in REFUSED:
        raise records.refusal(source, REFUSED[name])
    if name == "mpi":
        wanted.mpi = value
    elif name not in HONOURED and name != "tasks-per-node":
        found.pass_over(source, PASSED_OVER.get(name, records.LIMITS))
    elif given.unknown:
        raise records.not_expanded(source, [given.unknown])
    elif name == "ntasks":
        wanted.tasks = whole_number(value, source)
    elif name == "nodes":
        wanted.nodes = whole_number(re.sub(r"(?<=[0-9])-[0-9]+$", "", value), source)  # A range's minimum.
    elif name == "cpus-per-task":
        wanted.cpus_per_task = whole_number(value, source)
        found.pass_over(source, records.CPUS)
    elif name == "time":
        wanted.seconds = _seconds(value, source)
    elif name == "mem":
        wanted.node_mb, wanted.cpu_mb = None if value == "0" else megabytes(value, source), None
    elif name == "mem-per-cpu":
        wanted.cpu_mb = megabytes(value, source)
    elif name == "array":
        wanted.copies = array_size(value, source)
    elif name == "export":
        wanted.export(value.split(","), source)
    elif name == "gres":
        wanted.node_gpus = _generic_resources(value, source, found)
    elif name == "gpus-per-node":
        wanted.node_gpus = _gpus(value, source, found)
    elif name == "gpus-per-task":
        wanted.task_gpus = _gpus(value, source, found)
    elif name == "gpus":
        wanted.total_gpus = _gpus(value, source, found)
    else:
        wanted.per_node = whole_number(value, source)


def _generic_resources(value: str, source: str, found: Findings) -> int:
    """The number of GPUs in a list such as `gpu:a100:2,tmpfs:10G`."""
    gpus = 0
    for item in value.split(","):
        name, _, rest = item.removeprefix("gres/").partition(":")
        if name in ("mps", "shard"):
            raise records.refusal(source, records.WHOLE_GPUS)
        if name != "gpu":
            found.pass_over(f"{quoted(item)} in {source}", records.LIMITS)
        elif ":" in rest or re.fullmatch("[-.0-9]+", rest):
            gpus += _gpus(rest, source, found)
        else:  # With no count, it is one.
            gpus += _gpus(f"{rest}:1", source, found)
    return gpus


def _gpus(value: str, source: str, found: Findings) -> int:
    """The sum of a list of `[TYPE:]COUNT`."""
    items = [item.rpartition(":") for item in value.split(",")]
    if any(kind for kind, _, _ in items):
        found.pass_over(f"The type of GPU in {source}", records.GPUS)
    return sum(records.gpu_count(count, source) for _, _, count in items)


def _seconds(value: str, source: str) -> int | None:
    if value.lower() in ("unlimited", "infinite"):
        return None
    time = _TIME.fullmatch(value)
    if not time:
        raise JobFileError(f"{source} is {quoted(value)}. Give minutes, or a time such as 01:30:00.")
    # The first number is hours after a number of days, or before two more. Otherwise it is minutes.
    units = (86400, 3600, 60, 1) if time[1] or time[4] else (0, 60, 1, 0)
    return sum(int(number or 0) * unit for number, unit in zip(time.groups(), units, strict=True)) or None
