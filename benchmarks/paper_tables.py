"""Tables 2 to 4 of Zhong (2012) and the paper's ladder of models, beside the published figures. One core.

The paper averages ten runs. So does Table 2 here, each run on a new model and data; Table 4 is one run. The whole takes
about ten minutes, most of it in Table 4's 1,000 particles. `--quick` only shows that it works.
"""

from benchmarks.timing import pin_to_one_core, print_table

pin_to_one_core()

import sys  # noqa: E402
import time  # noqa: E402

import numpy as np  # noqa: E402

from benchmarks.volve import get_well_name, read_volve_logs  # noqa: E402
from rigstate.filters.dlcm.methods import filter_sequence, smooth_sequence  # noqa: E402
from rigstate.filters.dlcm.sampling import sample_parameters, sample_sequence  # noqa: E402
from rigstate.filters.drilling.activities import ACTIVITIES, TRIPPING_IN, TRIPPING_OUT  # noqa: E402
from rigstate.learners.dlcm.em import fit_em  # noqa: E402
from rigstate.learners.dlcm.structure import Structure, build_model_ladder  # noqa: E402
from rigstate.learners.drilling import extract_labelled_features  # noqa: E402

SCHEMES = {"collapse": ("collapse", 1), **{f"{count:,} particles": ("particle", count) for count in (40, 200, 1000)}}
SETS = ((2, 1, 12, 6), 500), ((2, 2, 18, 9), 1000)  # (classes, components, latents, channels), steps
LATENTS, COMPONENTS = 16, 2
TRAINING_STEPS, TEST_STEPS, TEST_WELLS = 80_000, 50_000, ("F-9", "F-15")

# A row for each scheme: set 1, set 2 and the drilling data.
PUBLISHED_ACCURACY = (99.60, 99.90, 82.9), (96.75, 95.55, 69.87), (97.60, 97.95, 76.56), (97.75, 98.40, 79.07)
PUBLISHED_SECONDS = (0.47, 1.91, 110.15), (2.01, 5.97, 335.93), (7.31, 17.56, 1130.85), (36.24, 80.70, 4469.33)


def compute_accuracy(infer, parameters, sequences, *scheme):
    """Return the accuracy of `infer` with `parameters` and `scheme` on `sequences`."""
    predicted = np.concatenate([infer(parameters, values, *scheme)[0].argmax(axis=1) for values, _ in sequences])
    labels = np.concatenate([labels for _, labels in sequences])
    return np.mean((predicted == labels)[labels >= 0])


def measure_smoothing(parameters, sequences, scheme):
    """Accuracy and seconds, forward and backward, once the kernels are loaded."""
    smooth_sequence(parameters, sequences[0][0][:2], *scheme)
    start = time.perf_counter()
    return compute_accuracy(smooth_sequence, parameters, sequences, *scheme), time.perf_counter() - start


def sample_problem(sizes, steps, run):
    """Return a random model of `sizes` and a sequence of `steps` from it, seeded by `run`."""
    rng = np.random.default_rng([2012, steps, run])
    parameters = sample_parameters(*sizes, rng)
    return parameters, [sample_sequence(parameters, steps, rng)[:2]]


def print_simulation_tables(runs):
    """Print Tables 2 and 3, as the mean of `runs` runs."""
    accuracies, times = [], []
    for (name, scheme), published, seconds in zip(SCHEMES.items(), PUBLISHED_ACCURACY, PUBLISHED_SECONDS, strict=True):
        first_set, second_set = (
            np.mean([measure_smoothing(*sample_problem(*each, run), scheme) for run in range(runs)], axis=0)
            for each in SETS
        )
        accuracies.append(
            (name, f"{first_set[0]:.2%}", f"{published[0]:.2f}%", f"{second_set[0]:.2%}", f"{published[1]:.2f}%")
        )
        times.append((name, first_set[1], seconds[0], second_set[1], seconds[1]))
    header = ("scheme", "set 1", "paper", "set 2", "paper")
    print_table("Table 2: accuracy on simulated data", header, accuracies)
    print_table("Table 3: seconds on simulated data", header, times)


def select_blocks(sequences, steps):
    """Return about `steps` steps of `sequences`, as evenly spaced blocks of 1,000."""
    runs = [
        (values[start : start + 1000], labels[start : start + 1000])
        for values, labels in sequences
        for start in range(0, len(labels) - 999, 1000)
    ]
    return [runs[index] for index in np.unique(np.linspace(0, len(runs) - 1, max(steps // 1000, 4)).astype(int))]


def split_by_well(logs, inputs, divisor):
    """Sequences to learn from and to test on, from different wells."""
    training = [inputs(log) for log in logs if get_well_name(log) not in TEST_WELLS]
    test = [inputs(log) for log in logs if get_well_name(log) in TEST_WELLS]
    return select_blocks(training, TRAINING_STEPS // divisor), select_blocks(test, TEST_STEPS // divisor)


def binarize_tripping(sequences):
    """Relabel `sequences` as tripping (1) or not (0)."""
    return [
        (values, np.where(labels < 0, -1, np.isin(labels, (TRIPPING_IN, TRIPPING_OUT)))) for values, labels in sequences
    ]


def compute_majority_accuracy(sequences):
    """Return the frequency of the most frequent class in `sequences`."""
    labels = np.concatenate([labels for _, labels in sequences])
    return np.bincount(labels[labels >= 0]).max() / np.count_nonzero(labels >= 0)


def print_drilling_table(channels, features):
    """The paper's inputs are nine channels. The classifier's features go beside them, by collapse alone."""
    training, test = map(binarize_tripping, channels)
    parameters = fit_em(training, 2, Structure(LATENTS, COMPONENTS))
    rows = []
    for (name, scheme), published, seconds in zip(SCHEMES.items(), PUBLISHED_ACCURACY, PUBLISHED_SECONDS, strict=True):
        accuracy, elapsed_s = measure_smoothing(parameters, test, scheme)
        rows.append((name, f"{accuracy:.2%}", f"{published[2]}%", elapsed_s, seconds[2]))
    rows.append(('always "not tripping"', f"{compute_majority_accuracy(test):.2%}", "", "", ""))
    steps = sum(len(labels) for _, labels in test)

    training, test = map(binarize_tripping, features)
    accuracy, elapsed_s = measure_smoothing(
        fit_em(training, 2, Structure(LATENTS, COMPONENTS)), test, SCHEMES["collapse"]
    )
    rows.append(("collapse, on features", f"{accuracy:.2%}", "", elapsed_s, ""))
    rows.append(('always "not tripping", on those frames', f"{compute_majority_accuracy(test):.2%}", "", "", ""))
    header = ("scheme", "accuracy", "paper", "seconds", "paper")
    print_table(f"Table 4: tripping against the rest, on {steps:,} steps of Volve", header, rows)


def print_ladder_table(channels, features, divisor):
    """Print the ladder's accuracy on simulated data, on `channels` and on `features`."""
    rng = np.random.default_rng(2012)
    truth = sample_parameters(2, COMPONENTS, 4, 9, rng)
    samples = [[sample_sequence(truth, 20_000 // divisor, rng)[:2]] for _ in range(2)]
    problems = (2, *samples), (len(ACTIVITIES), *channels), (len(ACTIVITIES), *features)
    rows = [("majority class", *(f"{compute_majority_accuracy(test):.1%}" for *_, test in problems))]
    for name, structure in build_model_ladder(4, COMPONENTS).items():
        fits = [(fit_em(training, classes, structure), test) for classes, training, test in problems]
        rows.append(
            (
                name,
                *(
                    f"{compute_accuracy(filter_sequence, *fit):.1%} / {compute_accuracy(smooth_sequence, *fit):.1%}"
                    for fit in fits
                ),
            )
        )
    header = ("model", "simulated", "Volve channels", "Volve features")
    print_table("The ladder by EM alone, with 4 latents: accuracy filtered / smoothed", header, rows)


if __name__ == "__main__":
    runs, divisor = (1, 50) if "--quick" in sys.argv else (10, 1)
    print_simulation_tables(runs)
    logs = read_volve_logs()
    channels = split_by_well(logs, lambda log: (log.values, log.labels), divisor)
    features = split_by_well(logs, lambda log: extract_labelled_features(log, live=True), divisor)
    print_drilling_table(channels, features)
    print_ladder_table(channels, features, divisor)
