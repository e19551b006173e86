"""What the ranking rules make of noisy times, by simulation through the portal's own ranking code.

Every run has lognormal noise of its own. The machine's speed also drifts as a job goes on, so two entries of
one round see it more alike the nearer they run to each other. A final is cut into jobs as the portal
would cut it, and each job starts on a machine in a state of its own.
"""

import argparse
import itertools
import json
import math
import random
import statistics
import sys

from portal.contest.formats import cutting, ranking

TEAMS, SPAN, NOISE, DRIFT = 100, 2, 0.03, 0.05
DRIFT_RUNS = 100  # How many runs the drift takes to forget its past, by a factor of e.
COPIES = 20
MOST_GAIN = 0.02
LEAD, ERRATIC_PLACE, ERRATIC_NOISE = 0.05, 30, 0.3
JOB_SECONDS, NODE_SPREAD = 1800, 0.05
LEAST = {"sole_winner_at_5_percent": 0.95}
MOST = {"twins_split": 0.02, "erratic_first": 0.01, "inversions": 0, "resubmit_gain": MOST_GAIN}


def drift(generator):
    """The machine's slowness at each run, as a logarithm."""
    keeps, level = math.exp(-1 / DRIFT_RUNS), generator.gauss(0, DRIFT)
    while True:
        level = keeps * level + generator.gauss(0, DRIFT * math.sqrt(1 - keeps**2))
        yield level


def measure(generator, true_seconds, noises, whole, nodes):
    """Each job lands on one of the `nodes`, which are logarithms of slowness."""
    costs = cutting.Costs(
        cutting.Cost(0, 2, 1), {team: cutting.Cost(1, 2, true_seconds[team]) for team in whole.entries}
    )
    times = {team: {} for team in whole.entries}
    for piece in cutting.cut(whole, costs, JOB_SECONDS, len(nodes), generator):
        machine, node = drift(generator), generator.choice(nodes)
        for index in piece.rounds:
            for team in generator.sample(piece.entries, len(piece.entries)):
                slowness = node + next(machine) + generator.gauss(0, noises.get(team, NOISE))
                times[team][index] = true_seconds[team] * math.exp(slowness)
    ordered = {team: [own[index] for index in whole.rounds] for team, own in times.items()}
    return {team: ranking.Timed(ranking.median(own), own) for team, own in ordered.items()}


def final(generator, true_seconds, noises=None, node_count=1):
    """The times that order the contenders, those that order the others, and everyone's rank."""
    nodes = [generator.gauss(0, NODE_SPREAD) for _ in range(node_count)]

    def series(teams, start, count):
        whole = cutting.Piece(tuple(teams), range(start, start + count))
        return measure(generator, true_seconds, noises or {}, whole, nodes)

    first = series(range(len(true_seconds)), 0, ranking.FINAL_ROUNDS)
    further = series(ranking.contenders(first), ranking.FINAL_ROUNDS, ranking.FURTHER_ROUNDS)
    others = {team: one for team, one in first.items() if team not in further}
    return [further, others], {place.key: place.rank for place in ranking.interleaved(first, further)}


def inversions(series, ranks):
    return sum(
        ranks[a] < ranks[b] and timed[a].seconds > timed[b].seconds
        for timed in series
        for a, b in itertools.permutations(timed, 2)
    )


def places_that_matter(generator, field, finals, scale=1, **options):
    """`scale` is the leader's time in seconds, which decides how a final is cut."""

    def share(true_seconds, holds, noises=None):
        scaled = [scale * one for one in true_seconds]
        return round(
            statistics.fmean(holds(final(generator, scaled, noises, **options)[1]) for _ in range(finals)), 4
        )

    def wins_alone(ranks):
        return [team for team, rank in ranks.items() if rank == 1] == [0]

    erratic = ERRATIC_PLACE - 1
    return {
        "sole_winner_at_5_percent": share([1, *((1 + LEAD) * one for one in field[:-1])], wins_alone),
        "sole_winner_over_99_equals": share([1, *[1 + LEAD] * (TEAMS - 1)], wins_alone),
        "twins_split": share([1, *field[:-1]], lambda ranks: ranks[0] != ranks[1]),
        "erratic_first": share(field, lambda ranks: ranks[erratic] == 1, {erratic: ERRATIC_NOISE}),
    }


def best_of_copies(generator, copies, *, job_drift, confirms=True):
    """A team's time on the live board after it sends copies of a program that really takes 1 s."""

    def measure(confirming):
        level = generator.gauss(0, job_drift)
        rounds = range(ranking.live_rounds(confirming=confirming))
        return ranking.median([math.exp(level + generator.gauss(0, NOISE)) for _ in rounds])

    best = None
    for _ in range(copies):
        seconds = measure(False)
        if confirms and ranking.needs_confirming(seconds, best):
            seconds = measure(True)
        best = min(seconds, best or seconds)
    return best


def gain(generator, trials, **options):
    one, many = (
        statistics.fmean(best_of_copies(generator, copies, **options) for _ in range(trials))
        for copies in (1, COPIES)
    )
    return round(1 - many / one, 4)


def simulate(seed, finals):
    generator = random.Random(seed)
    field = [SPAN ** (team / (TEAMS - 1)) for team in range(TEAMS)]
    measured = [final(generator, field) for _ in range(finals)]

    def ranks_of_equals(count, trials):
        return [len(set(final(generator, [1] * count)[1].values())) for _ in range(trials)]

    pairs, crowds, trials = ranks_of_equals(2, 10 * finals), ranks_of_equals(42, 2 * finals), 50 * finals
    places = places_that_matter(generator, field, 5 * finals)
    return {
        **places,
        "on_four_nodes": places_that_matter(generator, field, finals, node_count=4),
        "on_four_nodes_with_rounds_cut": places_that_matter(generator, field, finals, scale=20, node_count=4),
        "inversions": sum(inversions(*one) for one in measured),
        "resubmit_gain": gain(generator, trials, job_drift=0),
        "resubmit_gain_unconfirmed": gain(generator, trials, job_drift=0, confirms=False),
        "resubmit_gain_drifting": gain(generator, trials, job_drift=DRIFT),
        "resubmit_gain_drifting_unconfirmed": gain(generator, trials, job_drift=DRIFT, confirms=False),
        "distinct_ranks": round(statistics.fmean(len(set(ranks.values())) for _, ranks in measured), 1),
        "equal_pair_split": round(statistics.fmean(count > 1 for count in pairs), 3),
        "equal_leaders_split": places["twins_split"],
        "equal_42_split": round(statistics.fmean(count > 1 for count in crowds), 3),
        "equal_42_ranks": round(statistics.fmean(crowds), 2),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--finals", type=int, default=200)
    arguments = parser.parse_args()
    figures = simulate(arguments.seed, arguments.finals)
    print(json.dumps(figures))
    return any(figures[name] < least for name, least in LEAST.items()) or any(
        figures[name] > most for name, most in MOST.items()
    )


if __name__ == "__main__":
    sys.exit(main())
