"""What qstat and pbsnodes print, and which nodes serve a queue."""

import re

from testbed.schedulers import listings
from testbed.schedulers.adapter import Node, NodeState, SchedulerError, leading_number

Record = dict[str, str]

QUEUES_AND_NODES = "qstat -Q -f && pbsnodes -a"
# Keeps what is read below. Of a node's jobs, which are listed for each CPU, only their presence matters.
WANTED_ATTRIBUTES = f"""{listings.GROUPS}
function end_line(name) {{
  name = line; sub(/ = .*/, "", name); sub(/^ +/, "", name)
  if (heading ~ /^Queue: /) {{
    if (name ~ /^default_chunk[.]/) is_chosen_by["resources_available." substr(name, 15)]
    if (name ~ /^(queue_type|enabled|started|from_route_only|route_destinations|partition)$/ ||
        name ~ /^(default_chunk[.]|resources_default[.]neednodes)/) said = said "\\n" line
  }} else if (name == "jobs") said = said "\\n jobs = some"
  else if (name ~ /^(comment|note)$/) said = said "\\n" substr(line, 1, 160)
  else if (name in is_chosen_by || name ~ /^(state|queue|partition|sharing|properties|np|pcpus|gpus)$/ ||
           name ~ /^resources_available[.](ncpus|ngpus|mem)$/) said = said "\\n" line
  line = ""
}}
function end_record() {{
  end_line()
  if (heading ~ /^Queue: /) print heading said
  else if (heading != "") group(heading, said)
  said = ""
}}
/^\\t/ {{ if (length(line) < 2000) line = line substr($0, 2); next }}
/^[^ ]/ {{ end_record(); heading = $0; next }}
{{ end_line(); line = substr($0, 1, 2000) }}
END {{ end_record(); for (n = 1; n <= group_count; n++) print_group(groups[n]) }}"""
# The first row that has one of a node's states decides.
NODE_STATES: dict[NodeState, str] = {
    "drained": "offline maintenance",
    "down": "down stale unresolvable state-unknown",
    "asleep": "sleep",
    "busy": "job-exclusive job-busy job-sharing busy reserve resv-exclusive provisioning wait-provisioning",
    "idle": "free time-shared",
}
VARIOUS = "<various>"  # The host's vnodes differ.


def records(text: str) -> dict[str, Record]:
    """Each heading, with the indented `name = value` lines below it. A tab continues a long line."""
    found: dict[str, Record] = {}
    record: Record = {}
    for line in text.replace("\n\t", "").splitlines():
        name, equals, value = line.partition(" = ")
        if line[:1].strip():
            record = found.setdefault(line.strip(), {})
        elif equals:
            record.setdefault(name.strip(), value.strip())
    return found


def nodes(text: str, queue: str) -> list[Node]:
    """Those on which a job that is sent to `queue` may run. Raises SchedulerError if there are none."""
    listed = records(text)
    queues = {
        name.removeprefix("Queue: "): each for name, each in listed.items() if name.startswith("Queue: ")
    }
    groups = {names: each for names, each in listed.items() if "state" in each}
    name = queue.partition("@")[0]
    if not name and not any(map(_is_open, queues.values())):
        raise SchedulerError("Every queue is disabled or stopped.", "Use qenable NAME and qstart NAME.")
    if name:
        serving = [_serving(each, queues[each], groups) for each in _execution_queues(name, queues)]
        groups = {names: each for some in serving for names, each in some.items()}
    if shared := [names for names, each in groups.items() if each.get("sharing") == "ignore_excl"]:
        raise SchedulerError(
            f"The node {shared[0].partition(',')[0][:100]} ignores a job's request to have it alone, "
            "so none can be timed.",
            "Change its sharing from ignore_excl, or choose a queue that doesn't have it.",
        )
    if not groups:
        raise SchedulerError("PBS lists no nodes for the site's queue.", "Compare it with pbsnodes -a.")
    return listings.in_order(listings.named((names, _node(each)) for names, each in groups.items()))


def _is_open(queue: Record) -> bool:
    return queue.get("enabled") == queue.get("started") == "True"


def _routes(queue: Record) -> list[str]:
    return [each.strip().partition("@")[0] for each in queue.get("route_destinations", "").split(",") if each]


def _execution_queues(name: str, queues: dict[str, Record]) -> list[str]:
    if name not in queues:
        raise SchedulerError(
            f"PBS has no queue {name}.",
            f"Correct the site's queue. PBS has: {', '.join(queues)[:300] or 'none'}.",
        )
    if queues[name].get("from_route_only") == "True":
        routers = ", ".join(other for other, each in queues.items() if name in _routes(each))[:300]
        raise SchedulerError(
            f"The queue {name} takes jobs only from a routing queue.",
            f"Make that the site's queue: {routers or 'ask the administrator which it is'}.",
        )
    reached = [name]
    for each in reached:
        if _is_open(queues[each]):
            reached += [
                other for other in dict.fromkeys(_routes(queues[each])) if other in queues.keys() - reached
            ]
    if not (found := [each for each in reached if _is_open(queues[each]) and not _routes(queues[each])]):
        raise SchedulerError(
            f"The queue {name} is disabled or stopped."
            if not _is_open(queues[name])
            else f"Each queue that {name} routes to is disabled, stopped or on another server.",
            "Bring it back with qenable NAME and qstart NAME, or choose another queue.",
        )
    return found


def _serving(name: str, queue: Record, groups: dict[str, Record]) -> dict[str, Record]:
    """A queue that has nodes tied to it uses only those, and any other uses the nodes that no queue has."""
    tie = name if any(each.get("queue") == name for each in groups.values()) else ""
    # Sites also steer jobs by a label that the queue adds to each, such as Qlist, or on Torque a property.
    labels = [
        (key.replace("default_chunk.", "resources_available."), value)
        for key, value in queue.items()
        if key.startswith("default_chunk.") and not re.fullmatch(r"(?i)[0-9.]+[kmgtp]?[bw]?|false", value)
    ]
    labels += [
        ("properties", each) for each in queue.get("resources_default.neednodes", "").split(":") if each
    ]

    def serves(node: Record) -> bool:
        return (
            node.get("queue", "") in (tie, VARIOUS)
            and node.get("partition") == queue.get("partition")
            and all({value, VARIOUS} & set(node.get(key, "").split(",")) for key, value in steering)
        )

    # The scheduler ignores a resource that it isn't told to check, and then no node may have it.
    steering = [(key, value) for key, value in labels if any(key in each for each in groups.values())]
    return {names: each for names, each in groups.items() if serves(each)}


def _node(record: Record) -> Node:
    reported = set(record["state"].lower().replace(",", " ").split())
    state: NodeState = next(
        (ours for ours, words in NODE_STATES.items() if reported & set(words.split())), "unknown"
    )
    if state in ("idle", "unknown") and record.get("jobs"):
        state = "busy"  # A node is called free while any of its CPUs is.
    offered = record.get("np") or record.get("resources_available.ncpus") or record.get("pcpus", "")
    note = record.get("note") or record.get("comment", "")
    gpus = leading_number(record.get("gpus") or record.get("resources_available.ngpus", ""))
    size = re.fullmatch("([0-9]{1,15})([kmgt]?)b", record.get("resources_available.mem", "").lower())
    memory_mb = int(size[1]) * 1024 ** " kmgt".index(size[2] or " ") >> 20 if size else 0
    return Node("", state, leading_number(offered), note[:200], gpus, memory_mb)
