"""Listings that are cut down on the front end, so that a reply doesn't grow with the cluster."""

import dataclasses
import re
from collections.abc import Iterable

from testbed.schedulers.adapter import Node

MAX_NODES = 20_000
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


def named(names: str, node: Node) -> list[Node]:
    """A copy of `node` for each name in a group."""
    return [dataclasses.replace(node, name=name[:100]) for name in names.split(",", MAX_NODES)[:MAX_NODES]]


def in_order(nodes: Iterable[Node]) -> list[Node]:
    """By name, with node9 before node10."""
    return sorted(nodes, key=lambda node: re.sub("[0-9]+", lambda digits: digits[0].zfill(12), node.name))
