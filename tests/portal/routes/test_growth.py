from collections import Counter

import pytest

from tests.support.routes import growth

pytestmark = [pytest.mark.django_db, pytest.mark.slow]


def test_no_page_makes_more_queries_in_a_larger_event(world, browser):
    paths = growth.readable(world)
    growth.grow(world, teams=6, entries_each=5, site_count=1)
    small = growth.measure(world, browser, paths)
    growth.grow(world, teams=12, entries_each=5, site_count=3)
    large = growth.measure(world, browser, paths)

    assert len(small) > 200
    report = [
        f"{name}: {before} to {after}, most often {Counter(large[name][0]).most_common(1)[0][0][-220:]}"
        for name, (before, after) in growth.growing(small, large).items()
    ]
    assert not report, "\n".join(report)
