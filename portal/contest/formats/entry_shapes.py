"""What an entry takes from a pool, and how fragments are dealt to its ranks. No Django."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from portal.contest.formats import deal_words
from portal.contest.formats.problems.manifests import Manifest
from testbed.onsite.runner.judging import dealing

Json = dict[str, Any]


class ShapeError(Exception):
    """A shape can't be used. The message tells the team why."""


class Wish(NamedTuple):
    """A shape as it was typed. What is empty gets its default."""

    sites: str = ""  # Such as "alpha:2,beta".
    deal: str = ""
    weights: str = ""
    pattern: str = ""


@dataclasses.dataclass(frozen=True)
class Share:
    """Some nodes of one site."""

    key: int  # The site's. A site can be renamed, so only this identifies it.
    site: str = dataclasses.field(compare=False)
    nodes: int


@dataclasses.dataclass(frozen=True)
class EntryShape:
    shares: tuple[Share, ...] = ()  # In the order of the ranks. Empty if the problem has no pool.
    deal: Json = dataclasses.field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.shares)

    def __str__(self) -> str:
        return deal_words.shape_in_words([(one.site, one.nodes) for one in self.shares], self.deal)

    @classmethod
    def read(cls, stored: Mapping[str, Any] | None) -> "EntryShape":
        return cls(tuple(Share(**one) for one in stored["sites"]), stored["deal"]) if stored else cls()

    def stored(self) -> Json:
        return {"sites": [vars(one) for one in self.shares], "deal": self.deal} if self else {}

    def public(self) -> Json | None:
        sites = [{"site": one.site, "nodes": one.nodes} for one in self.shares]
        return {"sites": sites, "deal": self.deal} if self else None

    @property
    def digest(self) -> str:
        text = json.dumps([[(one.key, one.nodes) for one in self.shares], self.deal], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest() if self else ""

    @property
    def nodes(self) -> int:
        return sum(one.nodes for one in self.shares)

    @property
    def ranks(self) -> list[str]:
        """Each rank's site."""
        return [one.site for one in self.shares for _ in range(one.nodes)]

    @property
    def sites_in_words(self) -> str:
        return str(EntryShape(self.shares))

    def node_seconds(self, seconds: float | None) -> float | None:
        return round(self.nodes * seconds, 9) if self and seconds is not None else None


def read_sites(text: str) -> list[tuple[str, int | None]]:
    """The name and the number of nodes in each NAME or NAME:NODES."""
    found = []
    for word in re.findall(r"[^\s,+]+", text):
        name, has_nodes, nodes = word.partition(":")
        if has_nodes and not (re.fullmatch("[0-9]{1,6}", nodes) and int(nodes)):
            raise ShapeError(f"{word[:60]!r} is not a site with its nodes. Write it like alpha:2.")
        found.append((name, int(nodes) if has_nodes else None))
    return found


def read_deal(wish: Wish, nodes: Sequence[int], manifest: Manifest | None) -> Json:
    """`nodes` has each site's. Deals that differ only in how they are written come out equal."""
    try:
        deal = deal_words.read(wish.deal, wish.weights, wish.pattern)
    except ValueError as error:
        raise ShapeError(str(error)) from error
    if deal and not (manifest and manifest.inputs.fragments):
        raise ShapeError("This input doesn't come in fragments, so there is nothing to deal.")
    if len(weights := deal.get("weights", [])) == len(nodes):
        weights = deal["weights"] = [one for one, n in zip(weights, nodes, strict=True) for _ in range(n)]
    if why := dealing.why_invalid(deal, sum(nodes)):
        raise ShapeError(why)
    if len(set(weights)) == 1 and (weights[0] == 1 or "order" not in deal):
        del deal["weights"]
    return deal if sum(nodes) > 1 else {}


def chosen(wish: Wish, pool: Sequence[Share], manifest: Manifest) -> EntryShape:
    """The shape that a team asks for, if the pool has it. By default it is one node of the first site."""
    if not manifest.shape.pool:
        if any(wish):
            raise ShapeError("This problem has no pool, so an entry can't choose its sites or its deal.")
        return EntryShape()
    offers, shares = {one.site: one for one in pool}, {}
    listed = f"It offers {EntryShape(tuple(pool)).sites_in_words or 'none yet'}."
    for name, nodes in read_sites(wish.sites.lower()):
        if name not in offers:
            raise ShapeError(f"The pool has no site called {name[:40]!r}. {listed}")
        if name in shares:
            raise ShapeError(f"Name {name} once, with all its nodes, as in {name}:2.")
        if (nodes or 1) > offers[name].nodes:
            raise ShapeError(
                f"An entry can take at most {offers[name].nodes} of {name}'s nodes, not {nodes}."
            )
        shares[name] = dataclasses.replace(offers[name], nodes=nodes or 1)
    if len(shares) > manifest.shape.sites:
        raise ShapeError(f"An entry can take at most {manifest.shape.sites} of the sites, not {len(shares)}.")
    taken = tuple(shares.values()) or _least(pool)
    return EntryShape(taken, read_deal(wish, [one.nodes for one in taken] or [1], manifest))


def fitted(shape: EntryShape, pool: Sequence[Share], manifest: Manifest) -> EntryShape:
    """The nearest shape that the pool has now.

    A site that has left is replaced by the first that the entry doesn't use, if there is one.
    """
    offers, used = {one.key: one for one in pool}, {one.key for one in shape.shares}
    spare = (one for one in pool if one.key not in used)
    shares: list[Share] = []
    kept: list[int] = []  # The ranks that are left, by their old numbers.
    first = 0
    for share in shape.shares:
        if len(shares) < manifest.shape.sites and (offer := offers.get(share.key) or next(spare, None)):
            shares.append(dataclasses.replace(offer, nodes=min(share.nodes, offer.nodes)))
            kept += range(first, first + shares[-1].nodes)
        first += share.nodes
    if len(kept) < 2 or not manifest.inputs.fragments:
        return EntryShape(tuple(shares) or _least(pool))
    renumbered = {old: new for new, old in enumerate(kept)}
    weights = [one for rank, one in enumerate(shape.deal.get("weights", [])) if rank in renumbered]
    pattern = [renumbered[rank] for rank in shape.deal.get("pattern", []) if rank in renumbered]
    deal = shape.deal | {"weights": weights if any(weights) else [], "pattern": pattern}
    return EntryShape(tuple(shares), {name: value for name, value in deal.items() if value})


def _least(pool: Sequence[Share]) -> tuple[Share, ...]:
    return tuple(dataclasses.replace(one, nodes=1) for one in pool[:1])
