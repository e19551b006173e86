"""Lines of job scripts that several adapters share."""

import shlex

from testbed.schedulers.adapter import JobDescription

# A suspension (SIGSTOP, then SIGCONT) may be over between two polls, so a helper process kills the job on
# SIGCONT. The helper ends with the script.
END_IF_RESUMED = (
    "exec 9> >(exec sh -c 'trap \"echo The job was suspended, so its times would be wrong. >&2; "
    "kill -s KILL 0\" CONT; read -r _')"
)
# While this file exists the job has not been resumed, so its result counts with no word from the scheduler.
UNSUSPENDED = ": >unsuspended"
# Slurm also sends SIGCONT before it ends a job, so that only takes the file away. It sends SIGTSTP for a
# suspension alone, which may be too short to show in its times.
NOTE_IF_RESUMED = (
    'exec 9> >(exec sh -c \'trap ": >suspended; rm -f unsuspended" TSTP; '
    'trap "rm -f unsuspended" CONT; read -r _\')'
)
OWN_TO_A_NODE = "HOSTNAME TMPDIR TMP CUDA_VISIBLE_DEVICES SGE_HGR_gpu SGE_HGR_GPU"


def as_node(index: str, job: JobDescription, command: str) -> list[str]:
    """Run `command` here, as the node whose number the shell word `index` gives."""
    return [
        f"export GRIDCHALLENGE_NODE_INDEX={index} GRIDCHALLENGE_NODE_COUNT={job.shape.nodes}",
        'run="$PWD"',
        command,
        "exit $?",  # Keeps bash, by which a fork job is found, from replacing itself with the command.
    ]


def on_listed_hosts(job: JobDescription, command: str, hosts: str, launcher: str) -> list[str]:
    """For schedulers whose launcher starts one process, and passes on neither folder nor environment.

    `hosts` prints the job's hosts, each once and this one first. `launcher` runs a command on `$host`.
    """
    if job.shape.nodes == 1:
        return as_node("0", job, command)
    node = ['cd "${0%/*}" || exit', "umask 077", "source ./node.env", END_IF_RESUMED]
    text = "\n".join([*node, *as_node('"$1"', job, command)])
    return [
        f"hosts=($({hosts}))",
        f"if [ ${{#hosts[@]}} != {job.shape.nodes} ]; then",
        f'  echo "The job asked for {job.shape.nodes} nodes, and was given: ${{hosts[*]}}"; exit 1',
        "fi",
        f"(unset {OWN_TO_A_NODE}; export -p) >node.env",
        f"printf '%s\\n' {shlex.quote(text)} >node.sh",
        'bash "$PWD/node.sh" 0 & copies=($!)',
        f"for ((index = 1; index < {job.shape.nodes}; index++)); do",
        f'  host=${{hosts[index]}}; {launcher} /bin/bash "$PWD/node.sh" "$index" </dev/null & copies+=($!)',
        "done",
        'status=0; for copy in "${copies[@]}"; do wait "$copy" || status=$?; done',
        'exit "$status"',
    ]
