"""What each detector reports for a frame."""

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype

RESIDUAL = make_record_dtype(
    "score",  # deviation in the harmful direction over `limit`; 0 if the detector has nothing to test
    "observed",
    "expected",
    "limit",  # the largest normal deviation at sensitivity 1, in the channel's unit
)


@leaf_kernel
def set_residual(residual: Record, observed: float, expected: float, limit: float) -> None:
    """Fill `residual`. `limit` is negative if the harmful direction is down. Any NaN gives a score of 0."""
    score = (observed - expected) / limit
    residual.score = score if score > 0 else 0.0
    residual.observed, residual.expected, residual.limit = observed, expected, abs(limit)


@leaf_kernel
def copy_residual(source: Record, target: Record) -> None:
    """Copy each field of `source` to `target`."""
    target.score, target.observed = source.score, source.observed
    target.expected, target.limit = source.expected, source.limit
