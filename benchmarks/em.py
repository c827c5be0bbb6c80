"""EM beside dynamax's, with one class, 16 latents and 9 channels; then how smoothing scales. One core, float64."""

from benchmarks.timing import measure_best_seconds, pin_to_one_core, print_table

pin_to_one_core()

import sys  # noqa: E402
import tracemalloc  # noqa: E402
from functools import partial  # noqa: E402

import numpy as np  # noqa: E402

from benchmarks.peers import dynamax_models  # noqa: E402
from rigstate.filters.dlcm.methods import filter_sequence, smooth_sequence  # noqa: E402
from rigstate.filters.dlcm.sampling import sample_parameters, sample_sequence  # noqa: E402
from rigstate.learners.dlcm.em import fit_em  # noqa: E402
from rigstate.learners.dlcm.structure import Structure  # noqa: E402

LATENTS, CHANNELS, PASSES, TARGET = 16, 9, 10, 8
STEPS_PER_MONTH = 520_000  # steps of 5 s


def compare_em(steps):
    """Our time includes finding a start."""
    rng = np.random.default_rng(0)
    data = sample_sequence(sample_parameters(1, 1, LATENTS, CHANNELS, rng), steps, rng)
    ours = partial(fit_em, [(data.observations, data.classes)], 1, Structure(LATENTS, 1), passes=PASSES)
    theirs = partial(dynamax_models.em(LATENTS, CHANNELS, PASSES), data.observations)
    ours, theirs = (1e6 * seconds / (steps * PASSES) for seconds in measure_best_seconds(ours, theirs, repeats=3))
    return ours, theirs, theirs / ours, TARGET


def measure_smoothing(steps):
    """Return a table row with the time and memory of smoothing `steps` steps."""
    rng = np.random.default_rng(0)
    parameters = sample_parameters(5, 2, LATENTS, CHANNELS, rng)
    observations = sample_sequence(parameters, steps, rng).observations
    jobs = (partial(method, parameters, observations) for method in (filter_sequence, smooth_sequence))
    forward, forward_and_backward = measure_best_seconds(*jobs, repeats=1)
    tracemalloc.start()
    smooth_sequence(parameters, observations)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return f"{steps:,}", forward, forward_and_backward, (peak + observations.nbytes) / 1e6


if __name__ == "__main__":
    divisor = 20 if "--quick" in sys.argv else 1
    print_table(
        "An EM pass, microseconds a step", ("ours", "dynamax", "ratio", "target"), [compare_em(20_000 // divisor)]
    )
    header = ("steps", "filter, s", "smooth, s", "peak of arrays, MB")
    print_table(
        "Smoothing, 5 classes and 2 components",
        header,
        [measure_smoothing(STEPS_PER_MONTH // divisor // length_divisor) for length_divisor in (10, 1)],
    )
