"""Merges the analyses of a rig's consecutive logs into one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.filters.drilling.intervals import Intervals
from rigstate.filters.drilling.kpis.statistics import UnsupportedFigures
from rigstate.filters.drilling.tours import Calendar
from rigstate.replay.analysis import Analysis, RigEvents, Tours, find_finest_time_unit
from rigstate.replay.tracks import concatenate_tracks

_OVERLAP_NOTE = "Another log has this rig's name and covers some of the same time; the two are counted apart."


def merge_by_rig(analyses: Iterable[Analysis], calendar: Calendar) -> list[Analysis]:
    """Merge `analyses` into one for each rig, in order of name, with the tours of `calendar`.

    Logs of one name that overlap in time stay apart, with a note.
    """
    chains_by_rig: dict[str, list[list[Analysis]]] = defaultdict(list)
    for analysis in sorted(analyses, key=lambda analysis: (analysis.rig, analysis.span)):
        chains = chains_by_rig[analysis.rig]
        chain = next((chain for chain in chains if chain[-1].last_timestamp <= analysis.span.start), None)
        if chain is None:
            chains.append([analysis])
        else:
            chain.append(analysis)
    return [
        _merge_chain(chain, calendar, [_OVERLAP_NOTE] if len(chains) > 1 else [])
        for chains in chains_by_rig.values()
        for chain in chains
    ]


def _merge_chain(chain: list[Analysis], calendar: Calendar, extra_notes: list[str]) -> Analysis:
    start, end, activity = _concatenate_fields([analysis.intervals for analysis in chain])
    end[:-1] = np.minimum(end[:-1], start[1:])  # a log's last prediction ends at the next log's first frame
    tours = Tours(*_concatenate_fields([analysis.tours for analysis in chain]))
    tracks = [analysis.tracks for analysis in chain if analysis.tracks]
    return replace(
        chain[-1],
        frame_count=sum(analysis.frame_count for analysis in chain),
        time_unit=find_finest_time_unit(chain),
        intervals=Intervals(start, end, activity).select(end > start),
        tours=_sum_tours(tours, calendar.find_tours(start, end)),
        events=RigEvents(*_concatenate_fields([analysis.events for analysis in chain])),
        notes=tuple(dict.fromkeys([*(note for analysis in chain for note in analysis.notes), *extra_notes])),
        unsupported=UnsupportedFigures(*map(max, zip(*(analysis.unsupported for analysis in chain), strict=True))),
        tracks=concatenate_tracks(tracks) if tracks else None,
    )


def _concatenate_fields(tuples: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(arrays) for arrays in zip(*tuples, strict=True)]


def _sum_tours(tours: Tours, periods: Floats) -> Tours:
    """Return a row for each of `periods`, which any number of the rows of `tours` may share."""
    indices = np.searchsorted(periods[:, 0], tours.start)

    def sum_rows(rows: Floats) -> Floats:
        sums = np.zeros((len(periods), rows.shape[1]))
        np.add.at(sums, indices, rows)
        return sums

    totals = sum_rows(tours.totals[:, None].view(np.float64)).view(tours.totals.dtype)[:, 0]
    return Tours(periods[:, 0], periods[:, 1], sum_rows(tours.seconds), sum_rows(tours.state_seconds), totals)
