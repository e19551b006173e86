"""What a Condor submit file's commands mean, with the RSL or XML that Condor-G passed on to Globus."""

import re
from pathlib import PurePosixPath

from accounts.formats.patterns import POSSESSIVE_WORKAROUND
from testbed.formats.job_files import launchers, records, rsl, submit_language, ws_gram
from testbed.formats.job_files.records import (
    Findings,
    JobFileError,
    not_honoured,
    plain_name,
    quoted,
    whole_number,
)
from testbed.formats.job_files.shell import Word
from testbed.formats.job_files.submit_language import Command, SubmitFile

UNIVERSES = {"parallel": "mpi", "mpi": "mpi", "java": "java", "vanilla": "", "grid": "", "globus": ""}
HONOURED = (
    *("universe", "executable", "arguments", "environment", "machine_count", "request_memory"),
    *("request_gpus", "allowed_execute_duration", "globus_rsl", "globus_xml"),
)
_SYNONYMS = {"args": "arguments", "env": "environment", "nodecount": "machinecount", "stdin": "input"}
_SYNONYMS |= dict.fromkeys(("requestgpu", "+requestgpus"), "requestgpus")
_PASSED_OVER = {
    records.OUTPUT: "output error log stdout stderr stream_output stream_error log_xml output_destination",
    records.MAIL: "notification notify_user email_attributes",
    records.FOLDER: "initialdir remote_initialdir iwd",
    records.FILES: "should_transfer_files when_to_transfer_output transfer_executable transfer_input_files "
    "transfer_output_files transfer_output_remaps transfer_files transfer_input transfer_output "
    "transfer_error preserve_relative_paths copy_to_spool jar_files executable_size",
    records.SITE_CHOICE: "requirements rank grid_resource globusscheduler grid_type",
    records.SITE_SETTINGS: "accounting_group accounting_group_user x509userproxy use_x509userproxy "
    "run_as_owner concurrency_limits java_vm_args batch_queue",
    records.CPUS: "request_cpus",
    records.GPUS: "require_gpus gpus_minimum_capability gpus_maximum_capability gpus_minimum_memory",
    records.LIMITS: "request_disk image_size coresize stack_size allowed_job_duration",
    records.ENVIRONMENT: "getenv",
    records.NAME: "batch_name jobbatchname description",
    records.STARTING: "priority nice_user hold max_retries retry_until success_exit_code on_exit_hold "
    "on_exit_remove periodic_hold periodic_release periodic_remove leave_in_queue deferral_time max_idle "
    "max_materialize job_lease_duration kill_sig want_graceful_removal job_max_vacate_time",
}
PASSED_OVER = {plain_name(name): reason for name, reason in records.reasons(_PASSED_OVER).items()}
REFUSED = records.reasons(
    {
        records.NO_INPUT: "input",
        records.NO_IMAGE: "dockerimage containerimage +singularityimage my.singularityimage",
        records.ONE_PROGRAM: "shell +precmd +postcmd",
    }
)
# The scripts that come with HTCondor to start MPI.
_MPI_WRAPPER = re.compile(r"(?:mp[12]|lam|openmpi|mpich[0-9]?)_?script(?:\.sh)?")
_MAY_WRAP = re.compile(r"\.(?:ba)?sh$|script|wrapper")
_NO_PROGRAM = re.compile(r"-|[+.]?[0-9]")
_QUOTED_WORD = re.compile(rf"(?:'(?:[^']|'')*+'|[^\s']{POSSESSIVE_WORKAROUND})++")


def read(text: str, found: Findings) -> None:
    file = submit_language.read(text, found)
    macros = file.used_as_macros
    keys = {name: _SYNONYMS.get(plain_name(name), plain_name(name)) for name in file.commands}
    last = {key: file.commands[name] for name, key in keys.items()}
    for name, command in file.commands.items():
        with found.attempt():
            if last[keys[name]] is command and not (name in _SYNONYMS and name in macros):
                _read_command(file, keys[name], command, found, is_macro=name in macros)
            elif name not in macros:
                found.pass_over(command.source, f"line {last[keys[name]].line} replaces it")
    with found.attempt():
        _find_program(found)
    is_parallel = found.values.get("type") == "mpi"
    if "machinecount" in last and found.values.get("nodes", 1) > 1 and not is_parallel:
        found.refuse(JobFileError("machine_count needs universe = parallel."))
    if (copies := file.copies) > 1:
        if found.values.get("type", "multiple") != "multiple" or found.values.get("count", 1) > 1:
            raise JobFileError(f"queue {copies} asks for {copies} separate jobs. A file can describe one.")
        found.values.pop("nodes", None)
        found.values |= {"type": "multiple", "count": copies}


def _read_command(file: SubmitFile, key: str, command: Command, found: Findings, *, is_macro: bool) -> None:
    source = command.source
    if key in PASSED_OVER:
        found.pass_over(source, PASSED_OVER[key])
    elif key in REFUSED:
        if command.value not in ("", "0", "/dev/null"):
            raise records.refusal(source, REFUSED[key])
    elif key in map(plain_name, HONOURED):
        if value := file.expand(command.value, source).strip():
            _record(found, key, value, command)
    elif key.startswith(("+", "my.")):
        found.pass_over(source, "only the pool that it was written for knows its meaning")
    elif not is_macro:
        if records.likely_meant(key, HONOURED, likeness=0.8):
            raise not_honoured(source, key, (*HONOURED, "request_cpus"))
        found.pass_over(source, "it is no command that the portal knows, and no other line uses it")


def _find_program(found: Findings) -> None:
    """The executable may only start the program, which is then one of the arguments."""
    executable, arguments = found.values.get("executable", ""), found.values.get("arguments", ())
    name, universe = PurePosixPath(executable).name, found.values.get("universe")
    if universe == "java":  # The first argument names the main class.
        found.values["arguments"] = arguments[1:]
        return
    words = [executable, *arguments]
    if arguments and _MPI_WRAPPER.fullmatch(name):
        found.pass_over(name, "the portal starts MPI itself")
        words = words[1:]
    elif (
        arguments
        and universe == "parallel"
        and _MAY_WRAP.search(name)
        and not _NO_PROGRAM.match(arguments[0])
    ):
        raise JobFileError(
            f"{quoted(arguments[0])} may be the program that {name[:60]} starts, or the program's first "
            "argument. Give the program itself as the executable.",
            ambiguous=True,
        )
    records.check_length(len(words))
    launch = launchers.read([Word(word) for word in words], "in the arguments", found)
    if executable and launch.words:
        found.values["executable"], *rest = (word.text for word in launch.words)
        found.values["arguments"] = tuple(rest)
    for variable, value in launch.environment.items():
        found.set_variable(variable, value.text, "arguments")
    if launch.launcher or launch.interpreter == "java":
        found.set("type", "mpi" if launch.launcher else "java", name)
    if launch.wanted.tasks:
        found.values["count"] = launch.wanted.tasks


def _record(found: Findings, key: str, value: str, command: Command) -> None:
    source = command.source
    if key == "universe":
        _universe(found, value.lower(), source)
    elif key == "executable":
        found.set("executable", value, source)
    elif key == "arguments":
        words = _quoted_words(value, source) if value.startswith('"') else value.replace('\\"', '"').split()
        found.set("arguments", tuple(words), source)
    elif key == "environment":
        for pair in _quoted_words(value, source) if value.startswith('"') else filter(None, value.split(";")):
            variable, is_pair, setting = pair.partition("=")
            with found.attempt():
                if not is_pair:
                    raise JobFileError(f"{source} has {quoted(pair)}, which is not NAME=VALUE.")
                found.set_variable(variable.strip(), setting, source)
    elif key == "machinecount":
        found.set("count", whole_number(value, source), source)
        found.set("nodes", whole_number(value, source), source)
    elif key == "requestmemory":
        found.set("memory_mb", records.megabytes(value, source), source)
    elif key == "requestgpus":
        found.set("gpus", records.gpu_count(value, source), source)
    elif key == "allowedexecuteduration":
        found.set("wall_seconds", whole_number(value, source), source)
    else:
        reader = rsl.read if key == "globusrsl" else ws_gram.read
        reader(value, found, first_line=command.line, within=f"in {command.name} ")


def _universe(found: Findings, name: str, source: str) -> None:
    if name == "standard":
        raise JobFileError(f"{source} is standard, which HTCondor no longer has. Use vanilla (type single).")
    if name not in UNIVERSES:
        raise JobFileError(f"{source} is {quoted(name)}. Use vanilla, parallel, java or grid.")
    found.set("universe", name, source)
    if UNIVERSES[name]:
        found.set("type", UNIVERSES[name], source)


def _quoted_words(value: str, source: str) -> list[str]:
    """The newer form: all in double quotes, a word with blanks in single ones, a doubled one as itself."""
    inside = value[1:-1]
    if len(value) < 2 or not value.endswith('"') or '"' in inside.replace('""', "") or inside.count("'") % 2:
        raise JobFileError(f"{source} has a quotation mark that is never closed.")
    return [
        re.sub(r"'((?:[^']|'')*+)'", lambda part: part[1].replace("''", "'"), word).replace('""', '"')
        for word in _QUOTED_WORD.findall(inside)
    ]
