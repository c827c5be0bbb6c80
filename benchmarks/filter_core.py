"""The collapse filter beside the same filter in JAX and filterpy's IMM: one core, float64."""

from benchmarks.timing import measure_best_seconds, pin_to_one_core, print_table

pin_to_one_core()

from functools import partial  # noqa: E402

import numpy as np  # noqa: E402

from benchmarks.peers import filterpy_imm, jax_collapse  # noqa: E402
from benchmarks.volve import read_volve_logs  # noqa: E402
from rigstate.api.model_files import load_model  # noqa: E402
from rigstate.filters.dlcm.collapse import SKIP_THRESHOLD, CollapseFilter  # noqa: E402
from rigstate.filters.dlcm.sampling import sample_parameters, sample_sequence  # noqa: E402
from rigstate.learners.dlcm.em import fit_em  # noqa: E402
from rigstate.learners.dlcm.structure import Structure  # noqa: E402
from rigstate.learners.drilling import extract_labelled_features  # noqa: E402

STEPS, IMM_STEPS = 4000, 200


def filter_probabilities(collapse, observations):
    return collapse.advance(np.zeros((1, collapse.width)), np.zeros(len(observations), np.int64), observations)[0]


def compare_with_peers(name, parameters, observations):
    skipping, exact = CollapseFilter(parameters, SKIP_THRESHOLD), CollapseFilter(parameters, 0)
    pairs = exact.regimes.classes, exact.regimes.components

    def filter_in_jax(condition):
        return np.asarray(jax_collapse.compute_class_probabilities(parameters, *pairs, observations, condition))

    np.testing.assert_allclose(
        filter_in_jax(jax_collapse.condition_by_cholesky), filter_probabilities(exact, observations), atol=1e-6
    )
    on, off, condition_by_channel, condition_by_cholesky, imm = measure_best_seconds(
        partial(filter_probabilities, skipping, observations),
        partial(filter_probabilities, exact, observations),
        partial(filter_in_jax, jax_collapse.condition_by_channel),
        partial(filter_in_jax, jax_collapse.condition_by_cholesky),
        partial(filterpy_imm.compute_class_probabilities, parameters, *pairs, observations[:IMM_STEPS]),
    )
    on, off, jax = (
        1e6 * seconds / len(observations) for seconds in (on, off, min(condition_by_channel, condition_by_cholesky))
    )
    imm *= 1e6 / IMM_STEPS
    return name, on, off, jax, imm, jax / on, jax / off, imm / on, imm / off


def sample_rows(sequences):
    """Whole rows from all through the logs, in runs of a hundred, so that every activity has its fraction."""
    rows = np.concatenate([values[~np.isnan(values).any(axis=1)] for values, _ in sequences])
    return rows[np.linspace(0, len(rows) - 100, STEPS // 100).astype(int)[:, None] + np.arange(100)].reshape(STEPS, -1)


def generate_cases():
    for classes in (2, 5):
        rng = np.random.default_rng(2012 + classes)
        parameters = sample_parameters(classes, 2, 16, 9, rng)
        yield f"simulated, {classes} classes", parameters, sample_sequence(parameters, STEPS, rng).observations

    logs = read_volve_logs()
    for classes, codes in ((2, np.array([0, 0, 1, 1, 0, -1])), (5, np.array([0, 1, 2, 3, 4, -1]))):
        sequences = [(log.values, codes[log.labels]) for log in logs]
        parameters = fit_em(sequences, classes, Structure(16, 2), passes=5)
        yield f"fitted to Volve, {classes} classes", parameters, sample_rows(sequences)
    yield (
        "the default model",
        load_model().live,
        sample_rows([extract_labelled_features(log, live=True) for log in logs]),
    )


if __name__ == "__main__":
    header = ("model", "ours", "skipping off", "JAX", "filterpy", "x JAX", "off", "x filterpy", "off")
    print_table(
        "Microseconds a step, and ratios (the target is 10 times JAX with skipping off)",
        header,
        [compare_with_peers(*case) for case in generate_cases()],
    )
