"""What a rank of a run across sites is told."""

from __future__ import annotations

from . import spanning_links as links
from .spanning_crew import Crew


def free_port(crew: Crew) -> int:
    """A new one for each run, as the last one's connections keep its port for a while."""
    with links.listen(crew.address) as listener:
        return int(listener.getsockname()[1])


def environment(crew: Crew, ports: list[int]) -> dict[str, str]:
    peers = [f"{member['address']}:{ports[rank]}" for rank, member in enumerate(crew.members)]
    return {
        "GRIDCHALLENGE_RANK": str(crew.rank),
        "GRIDCHALLENGE_SIZE": str(len(crew.members)),
        "GRIDCHALLENGE_PEERS": ",".join(peers),
        "GRIDCHALLENGE_SITES": ",".join(member["site"] for member in crew.members),
    }
