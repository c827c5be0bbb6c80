"""The dLCM for any labelled sensor data, in the manner of scikit-learn and hmmlearn. See docs/estimator.md."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from rigstate.api.model_files import load_model, save_model
from rigstate.api.validation import (
    convert_frame,
    convert_observations,
    encode_labels,
    format_label,
    parse_classes,
    split_rows,
)
from rigstate.core.arrays import Floats
from rigstate.core.errors import RigstateError
from rigstate.filters.dlcm.methods import filter_sequence, make_filter, smooth_sequence
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.filters.dlcm.sampling import Sample, sample_sequence
from rigstate.filters.dlcm.smoother import Smoothed
from rigstate.filters.feature_extractor import compute_valid_range, mask_outliers
from rigstate.filters.model import Model
from rigstate.learners.dlcm.em import Progress
from rigstate.learners.dlcm.structure import Structure, get_structure
from rigstate.learners.generic import FitOptions, fit_generic_model

type Lengths = Sequence[int] | None
"""The lengths of concatenated sequences; None for one sequence."""


class Filtered(NamedTuple):
    """The result of `DLCM.filter`."""

    probabilities: Floats  # (rows, classes), given the rows so far
    log_likelihood: Floats  # (rows,) of each row, given those before it


class SmoothedWithVariance(Smoothed):
    """The result of `DLCM.smooth`. It unpacks to the three fields of `Smoothed`; the variance is only an attribute."""

    latent_variance: Floats  # (rows, latents), given all the data


class Update(NamedTuple):
    """The result of `Stream.update`."""

    label: Any  # the likeliest class
    probabilities: Floats  # (classes,)
    log_likelihood: float


@dataclass(eq=False)
class DLCM:
    """A dynamic latent classification model. A size left as None is chosen by validation.

    Data are an array or a data frame with a row for each step, and NaN where a value is missing.
    """

    latents: int | None = None
    components: int | None = None
    owned: bool | None = None
    markov: bool = True
    dynamics: bool = True
    latent_offsets: bool | None = None
    refine: bool = True
    passes: int | None = None
    method: str = "collapse"
    particles: int = 200
    seed: int = 0

    def fit(
        self,
        data: Any,
        labels: Any = None,
        lengths: Lengths = None,
        classes: int | Sequence[Any] | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Fit to `data` and `labels`, and set `validation_` to the cross-validated and majority-class accuracies.

        A label of None, NaN, "" or -1 is missing. `classes` lists the classes, or with no labels gives their number.
        `lengths` splits the rows into sequences, and `progress` receives the completed fraction.
        """
        values, columns = convert_observations(data)
        declared = range(classes) if isinstance(classes, int) else classes
        names = None if declared is None else tuple(dict.fromkeys(map(format_label, declared)))
        codes, names = encode_labels(np.full(len(values), None) if labels is None else labels, len(values), names)
        if not names:
            raise RigstateError("no row has a label: give labels, or say how many classes to find with classes=")
        options = FitOptions(**{field.name: getattr(self, field.name) for field in fields(FitOptions)})
        sequences = [(values[rows], codes[rows]) for rows in split_rows(lengths, len(values))]
        self.model_, self.validation_, notes = fit_generic_model(sequences, names, columns, options, progress=progress)
        if self.validation_:
            logging.getLogger(__name__).info("Validation %s", self.validation_)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return self

    def filter(self, data: Any, lengths: Lengths = None) -> Filtered:
        """Infer each row of `data` from its past, in sequences of `lengths`."""
        return Filtered(*self._infer(data, lengths, live=True))

    def smooth(self, data: Any, lengths: Lengths = None) -> SmoothedWithVariance:
        """Infer each row of `data` from its past and future, in sequences of `lengths`."""
        *arrays, variance = self._infer(data, lengths, live=False, with_variance=True)
        smoothed = SmoothedWithVariance(*arrays)
        smoothed.latent_variance = variance
        return smoothed

    def predict_proba(self, data: Any, lengths: Lengths = None, live: bool = False) -> Floats:
        """Return the class probabilities of `data` in sequences of `lengths`: filtered if `live`, else smoothed."""
        return self._infer(data, lengths, live)[0]

    def predict(self, data: Any, lengths: Lengths = None, live: bool = False) -> np.ndarray:
        """Return the likeliest labels of `data` in sequences of `lengths`: filtered if `live`, else smoothed."""
        return self.classes_[self.predict_proba(data, lengths, live).argmax(axis=1)]

    def score(self, data: Any, labels: Any = None, lengths: Lengths = None, live: bool = False) -> float:
        """Return the accuracy of `predict(data, lengths, live)` on `labels`; with no labels, the log-likelihood."""
        if labels is None:
            return float(self.filter(data, lengths).log_likelihood.sum())
        predicted = self.predict_proba(data, lengths, live).argmax(axis=1)
        codes, _ = encode_labels(labels, len(predicted), self._fitted_model.classes, allows_new_classes=True)
        if not (is_labelled := codes >= 0).any():
            raise RigstateError("no row has a label, so there is nothing to score")
        return float(np.mean((predicted == codes)[is_labelled]))

    def sample(self, steps: int, seed: int | None = None) -> Sample:
        """Draw a sequence of `steps` rows from `seed`, with its classes given as labels."""
        sample = sample_sequence(self.parameters_, steps, np.random.default_rng(self.seed if seed is None else seed))
        return sample._replace(classes=self.classes_[sample.classes])

    def stream(self) -> Stream:
        """Return a filter that takes one row at a time."""
        return Stream(self)

    def save(self, path: str | Path) -> None:
        """Write a model file to `path`, which `serve`, `replay` and `score` accept too."""
        save_model(self._fitted_model, path)

    @classmethod
    def load(cls, path: str | Path, **settings: Any) -> Self:
        """Read the model file at `path`. `settings` override those that it implies."""
        model = load_model(path)
        if model.tracks_rig:
            raise RigstateError(f"{path}: this is a rig model; use it with rigstate.activities or rigstate.RigStream")
        estimator = cls(**vars(get_structure(model.live)) | settings)
        estimator.model_, estimator.validation_ = model, None
        return estimator

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of the probabilities."""
        return parse_classes(self._fitted_model.classes)

    @property
    def columns_(self) -> tuple[str, ...]:
        """The names of the columns that the model reads."""
        return self._fitted_model.columns

    @property
    def parameters_(self) -> Parameters:
        """The dLCM's parameters."""
        return self._fitted_model.live

    @property
    def structure_(self) -> Structure:
        """The sizes and form of `parameters_`."""
        return get_structure(self.parameters_)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings. `deep` is scikit-learn's, and has no effect."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **settings: Any) -> Self:
        """Change `settings`, and return the estimator."""
        if unknown := settings.keys() - self.get_params():
            raise RigstateError(f"DLCM has no setting called {min(unknown)!r}")
        vars(self).update(settings)
        return self

    def __sklearn_tags__(self) -> Any:
        """Declares no classifier, or scikit-learn would stratify its folds and so break up the sequence."""
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(None, TargetTags(required=False), input_tags=InputTags(allow_nan=True))

    @property
    def _fitted_model(self) -> Model:
        if not hasattr(self, "model_"):
            raise RigstateError("this DLCM is not fitted: call fit, or DLCM.load")
        return self.model_

    def _infer(self, data: Any, lengths: Lengths, live: bool, with_variance: bool = False) -> list[Floats]:
        """The fields of `Filtered` if `live`, and else those of `Smoothed`, followed by the variance if requested."""
        model = self._fitted_model
        parameters = model.live if live else model.hindsight
        values = mask_outliers(convert_observations(data, model.columns)[0], compute_valid_range(parameters))
        settings = self.method, self.particles, self.seed
        variance = np.empty((len(values), parameters.latents))
        by_sequence = [
            filter_sequence(parameters, values[rows], *settings)
            if live
            else smooth_sequence(parameters, values[rows], *settings, variance[rows] if with_variance else None)
            for rows in split_rows(lengths, len(values))
        ]
        probabilities, *others = map(np.concatenate, zip(*by_sequence, strict=True))
        return [model.adjust_probabilities(probabilities, values, live), *others, *[variance] * with_variance]


class Stream:
    """Filters one sequence row by row, with the same results as `DLCM.filter`."""

    def __init__(self, estimator: DLCM) -> None:
        self._classes, self._model = estimator.classes_.tolist(), estimator.model_
        self._valid_range = compute_valid_range(estimator.parameters_)
        self._filter = make_filter(estimator.parameters_, estimator.method, estimator.particles, estimator.seed)
        self._belief = np.zeros((1, self._filter.width))

    def update(self, row: Any) -> Update:
        """Filter `row`: numbers in the order of the columns, or a mapping from their names."""
        values = mask_outliers(convert_frame(row, self._model.columns), self._valid_range)
        filtered, [log_likelihood] = self._filter.advance(self._belief, np.zeros(1, np.int64), values)
        [probabilities] = self._model.adjust_probabilities(filtered, values, live=True)
        return Update(self._classes[probabilities.argmax()], probabilities, float(log_likelihood))
