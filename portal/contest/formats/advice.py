"""What to tell the author of a package that has passed validation."""

from collections.abc import Sequence

from portal.contest.formats import ranking, scoring
from portal.contest.formats.problems.manifests import Manifest

SHORTEST_ADVISED_SECONDS = 0.05
LONGEST_ADVISED_SHARE = 0.5  # Of the time limit.


def on(manifest: Manifest, has_one_answer: bool, reference_rounds: Sequence[scoring.Round]) -> str:
    if has_one_answer:
        return "Every ranked input had the same answer. Check that an entry can't win by just printing it."
    if manifest.inputs.fragments:  # The reference solves no ranked input.
        return ""
    # A harness leaves out the noise of starting a process, and one quick case among slow ones is usual.
    medians = scoring.medians(reference_rounds)
    slowest = max(medians[case.name] for case in manifest.cases if case.weight)
    if manifest.score.clock == "process" and slowest < SHORTEST_ADVISED_SECONDS:
        return "The reference is so quick that noise could decide ranks. Consider larger ranked inputs."
    rounds = scoring.by_case(reference_rounds)
    for case in manifest.cases:
        seconds = ranking.median([scoring.process_seconds(one) for one in rounds[case.name]])
        if seconds > LONGEST_ADVISED_SHARE * case.seconds:
            limit = f"{case.seconds} s limit" + (f" of the case {case.name}" if case.name else "")
            return f"The reference uses over half of the {limit}, so few entries will finish in time."
    return ""
