"""Hypothesis strategies that damage sample files."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st


def quick(examples):
    return settings(
        derandomize=True,
        deadline=None,
        max_examples=examples,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def damaged(draw, samples, fragments):
    """One of `samples`, with a few stretches replaced by fragments, random bytes or other samples."""
    data = draw(st.sampled_from(samples))
    encoded = [fragment.encode() for fragment in fragments]
    patches = st.one_of(st.sampled_from(encoded), st.binary(max_size=3), st.sampled_from(samples))
    for _ in range(draw(st.integers(1, 3))):
        start = len(data) - draw(st.integers(0, len(data)))
        patch = draw(patches)
        data = data[:start] + patch + data[start + draw(st.sampled_from([0, 0, 1, len(patch), 9])) :]
    return data
