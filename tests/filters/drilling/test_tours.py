from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from rigstate.filters.drilling.tours import Calendar

OSLO = Calendar(ZoneInfo("Europe/Oslo"), time(6, 30))


def parse_timestamp(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("timestamp", "day", "tour"),
    [
        ("2026-01-10T06:29+01:00", 9, "18:30-06:30"),
        ("2026-01-10T06:30+01:00", 10, "06:30-18:30"),
        ("2026-01-10T17:30Z", 10, "18:30-06:30"),
    ],
)
def test_night_tour_belongs_to_its_start_day(timestamp, day, tour):
    assert OSLO.get_day_and_tour(parse_timestamp(timestamp)) == (date(2026, 1, day), tour)


@pytest.mark.parametrize(("night", "hours"), [("2026-03-29T00:00Z", 11), ("2026-10-25T00:00Z", 13)])
def test_tour_length_follows_daylight_saving(night, hours):
    [(start, end)] = OSLO.find_tours(np.array([parse_timestamp(night)]), np.array([parse_timestamp(night) + 60]))
    assert end - start == hours * 3600


def test_short_gaps_have_tours_and_long_gaps_none():
    starts = np.array([0.0, 3 * 86400, 2e9])
    assert len(Calendar().find_tours(starts, starts + 60)) == 7 + 1
