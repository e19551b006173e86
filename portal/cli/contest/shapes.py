"""The options that give a shape, and a reply's shape in words."""

import argparse
from typing import Any

from portal.contest.formats import deal_words


def add_options(command: argparse.ArgumentParser, site_help: str) -> None:
    command.add_argument("--site", action="append", default=[], metavar="NAME[:NODES]", help=site_help)
    for name, text in deal_words.HELP.items():
        command.add_argument(f"--{name}", help=text)


def query(args: argparse.Namespace) -> dict[str, str | None]:
    return {"sites": ",".join(args.site) or None, **{name: getattr(args, name) for name in deal_words.HELP}}


def in_words(row: dict[str, Any]) -> str:
    """Of an entry or a board's row. Nothing unless its problem has a pool."""
    if not (shape := row.get("shape")):
        return ""
    sites = deal_words.shape_in_words([(one["site"], one["nodes"]) for one in shape["sites"]], shape["deal"])
    return sites if row["node_seconds"] is None else f"{sites}, {row['node_seconds']:.4g} node-s"
