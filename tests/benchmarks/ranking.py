"""What the ranking rules make of noisy times, by simulation through the portal's own ranking code.

Every run has lognormal noise of its own. The machine's speed also drifts as a job goes on, so two entries of
one round see it more alike the nearer they run to each other.
"""

import argparse
import itertools
import json
import math
import random
import statistics
import sys

from portal.contest.formats import ranking

TEAMS, SPAN, NOISE, DRIFT = 100, 2, 0.03, 0.05
DRIFT_RUNS = 100  # How many runs the drift takes to forget its past, by a factor of e.
COPIES = 20
MOST_GAIN = 0.02


def drift(generator):
    """The machine's slowness at each run, as a logarithm."""
    keeps, level = math.exp(-1 / DRIFT_RUNS), generator.gauss(0, DRIFT)
    while True:
        level = keeps * level + generator.gauss(0, DRIFT * math.sqrt(1 - keeps**2))
        yield level


def final(generator, true_seconds):
    machine, times = drift(generator), {team: [] for team in range(len(true_seconds))}
    for _ in range(ranking.FINAL_ROUNDS):
        for team in generator.sample(list(times), len(times)):
            times[team].append(true_seconds[team] * math.exp(next(machine) + generator.gauss(0, NOISE)))
    return times, {place.key: place.rank for place in ranking.interleaved(times)}


def inversions(times, ranks):
    medians = {team: ranking.median(rounds) for team, rounds in times.items()}
    return sum(ranks[a] < ranks[b] and medians[a] > medians[b] for a, b in itertools.permutations(ranks, 2))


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

    pairs, crowds, trials = ranks_of_equals(2, 50 * finals), ranks_of_equals(42, 2 * finals), 50 * finals
    # The two fastest of the field are one program.
    twins = [final(generator, [1, *field[:-1]])[1] for _ in range(2 * finals)]
    return {
        "inversions": sum(inversions(*one) for one in measured),
        "resubmit_gain": gain(generator, trials, job_drift=0),
        "resubmit_gain_unconfirmed": gain(generator, trials, job_drift=0, confirms=False),
        "resubmit_gain_drifting": gain(generator, trials, job_drift=DRIFT),
        "resubmit_gain_drifting_unconfirmed": gain(generator, trials, job_drift=DRIFT, confirms=False),
        "distinct_ranks": round(statistics.fmean(len(set(ranks.values())) for _, ranks in measured), 1),
        "equal_pair_split": round(statistics.fmean(count > 1 for count in pairs), 3),
        "equal_leaders_split": round(statistics.fmean(ranks[0] != ranks[1] for ranks in twins), 3),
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
    return figures["inversions"] > 0 or figures["resubmit_gain"] > MOST_GAIN


if __name__ == "__main__":
    sys.exit(main())
