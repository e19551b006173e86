"""A deal as people type it. Starter kits have this file too, so it imports no other."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

SHOWN_NUMBERS = 8  # Of a deal's weights or pattern.
HELP = {
    "deal": "blocks (the default), cyclic, or cyclic:N for turns of N fragments",
    "weights": "shares of the fragments, such as 2,2,1: one for each rank, or one for each site",
    "pattern": "in place of weights: the rank that gets each block or turn, such as 0,1,1,0",
}


def read(deal: str = "", weights: str = "", pattern: str = "") -> dict[str, Any]:
    """The deal as JSON, without what is the default. `dealing.why_invalid` says whether it can be used."""
    found = re.fullmatch(r"(?:blocks)?|(cyclic)(?::([0-9]{1,9}))?", deal.strip().lower())
    if not found:
        raise ValueError(f"{deal[:40]!r} is not a deal. Give {HELP['deal']}.")
    made: dict[str, Any] = {"order": "cyclic"} if found[1] else {}
    if int(found[2] or 1) != 1:
        made["run"] = int(found[2])
    for name, text in (("weights", weights), ("pattern", pattern)):
        words = re.findall(r"[^\s,]+", text)
        if not all(re.fullmatch("[0-9]{1,9}", word) for word in words):
            raise ValueError(f"Give the {name} as whole numbers with commas between, not {text[:40]!r}.")
        if words:
            made[name] = [int(word) for word in words]
    return made


def write(deal: dict[str, Any]) -> dict[str, str]:
    """What `read` makes this deal from."""
    order = deal.get("order", "blocks") + (f":{deal['run']}" if "run" in deal else "")
    return {
        "deal": order,
        **{name: ",".join(map(str, deal.get(name, []))) for name in ("weights", "pattern")},
    }


def shape_in_words(sites: Iterable[tuple[str, int]], deal: dict[str, Any]) -> str:
    """Such as "alpha:2 + beta:1, cyclic:4". It says nothing of the default deal."""
    words = [" + ".join(f"{site}:{nodes}" for site, nodes in sites), *([write(deal)["deal"]] if deal else [])]
    for name in deal.keys() & {"weights", "pattern"}:
        more = ",..." if deal[name][SHOWN_NUMBERS:] else ""
        words.append(f"{name} {','.join(map(str, deal[name][:SHOWN_NUMBERS]))}{more}")
    return ", ".join(words)
