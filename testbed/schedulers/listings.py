"""Listings that are cut down on the front end, so that a reply doesn't grow with the cluster."""

import dataclasses
import itertools
import re
from collections.abc import Iterable

from testbed.schedulers.adapter import Node

MAX_NODES = 100_000  # So that a damaged listing can't make millions.
# For awk programs. Nodes of which the same is said are printed together, as NAME,NAME and then that text.
GROUPS = """
function group(name, said) {
  if (!(said in size)) groups[++group_count] = said
  members[said, ++size[said]] = name
}
function print_group(said, at) {
  for (at = 1; at <= size[said]; at++) printf "%s%s", (at > 1 ? "," : ""), members[said, at]
  print said
}
"""


def reduced(script: str, awk: str, *arguments: str) -> list[str]:
    """Pipes the shell `script` through `awk`, and fails if either does. $1 is awk's ENVIRON["wanted"]."""
    line = f'program=$1; shift; {{ {script}\n}} | wanted="$1" LC_ALL=C awk "$program"'
    return ["bash", "--norc", "-o", "pipefail", "-c", line, "bash", awk, *arguments]


def rows(text: str, width: int) -> list[list[str]]:
    """The lines that have this many cells between bars. The last cell may have bars of its own."""
    lines = ([cell.strip() for cell in line.split("|", width - 1)] for line in text.splitlines())
    return [row for row in lines if len(row) == width]


def named(groups: Iterable[tuple[str, Node]]) -> list[Node]:
    """A copy of each group's node for each of its names."""
    nodes = (
        dataclasses.replace(node, name=name[:100]) for names, node in groups for name in names.split(",")
    )
    return list(itertools.islice(nodes, MAX_NODES))


def in_order(nodes: Iterable[Node]) -> list[Node]:
    """The last node of each name, with node9 before node10."""
    last = {node.name: node for node in nodes}
    return sorted(last.values(), key=lambda node: re.sub("[0-9]+", lambda run: run[0].zfill(12), node.name))
