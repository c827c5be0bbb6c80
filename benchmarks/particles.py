"""The particle filter beside dynamax's `rbpfilter_optimal`: 16 latents, 9 channels, 2 components, one core, float64."""

from benchmarks.timing import measure_best_seconds, pin_to_one_core, print_table

pin_to_one_core()

import sys  # noqa: E402

import numpy as np  # noqa: E402

from benchmarks.peers import dynamax_models  # noqa: E402
from rigstate.filters.dlcm.methods import filter_sequence  # noqa: E402
from rigstate.filters.dlcm.sampling import sample_parameters, sample_sequence  # noqa: E402

TARGET = 10


def compare_with_dynamax(classes, particles, steps):
    rng = np.random.default_rng(2012 + classes)
    parameters = sample_parameters(classes, 2, 16, 9, rng)
    truth = sample_sequence(parameters, steps, rng)
    theirs = dynamax_models.make_particle_filter(parameters, particles, truth.observations)

    def ours():
        return filter_sequence(parameters, truth.observations, "particle", particles)[0]

    accuracies = [f"{np.mean(job().argmax(axis=1) == truth.classes):.1%}" for job in (ours, theirs)]
    our_time, their_time = (1e6 * seconds / steps for seconds in measure_best_seconds(ours, theirs, repeats=3))
    return classes, our_time, their_time, their_time / our_time, TARGET, *accuracies


if __name__ == "__main__":
    particles, steps = (8, 50) if "--quick" in sys.argv else (200, 600)
    header = ("classes", "ours", "dynamax", "ratio", "target", "our accuracy", "dynamax's")
    rows = [compare_with_dynamax(classes, particles, steps) for classes in (2, 5)]
    print_table(f"Microseconds a step with {particles} particles", header, rows)
