"""A trained classifier: its input columns, features and classes, and its dLCM parameters."""

from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from rigstate.core.arrays import Floats
from rigstate.core.errors import RigstateError
from rigstate.filters import calibration, corrections
from rigstate.filters.calibration import Calibration
from rigstate.filters.corrections import Correction, StoredCorrection
from rigstate.filters.dlcm import parameters
from rigstate.filters.dlcm.parameters import Parameters

type ExtractorName = Literal["drilling", "plain"]

# Release 0.1.0 stored no feature names. These are the ones that its rig models read.
_ORIGINAL_LIVE_FEATURES = """on_bottom off_bottom penetration since_new_hole making_hole pumping rotating load in_slips
connecting as_usual on_time stand_down adding_pipe lingering since_drilling bit_pace handling leg trip_in trip_out
overdue setting_off stalling arriving"""
_ORIGINAL_HINDSIGHT_FEATURES = """on_bottom making_hole penetration pumping load in_slips progress drilling connecting
trip_in trip_out"""


@dataclass(frozen=True, eq=False)
class Model:
    """`features` names the extractor: "drilling" reads the nine channels, and "plain" passes `columns` through."""

    classes: tuple[str, ...]
    columns: tuple[str, ...]
    features: ExtractorName
    live: Parameters
    hindsight: Parameters  # features that look ahead need their own parameters
    margin: float = 0.0  # by how much a class's probability must lead before the live prediction changes to it
    live_features: tuple[str, ...] = ()  # what `live` observes, then the corrections' context; empty for `columns`
    hindsight_features: tuple[str, ...] = ()
    calibration: Calibration | None = None  # of a generic model
    corrections: tuple[Correction, ...] = ()  # of a rig model

    def __post_init__(self) -> None:
        for dlcm, names in ((self.live, self.live_features), (self.hindsight, self.hindsight_features)):
            has_features = dlcm.channels <= len(names) if names else dlcm.channels == len(self.columns)
            if dlcm.classes != len(self.classes) or not has_features:
                raise RigstateError("the model's parameters do not match its classes and features")

    @property
    def tracks_rig(self) -> bool:
        """Whether this is a rig model, whose predictions include depths and machine states."""
        return self.features == "drilling"

    def adjust_probabilities(self, probabilities: Floats, features: Floats, live: bool) -> Floats:
        """Calibrate or correct the `live` or hindsight `probabilities` of the steps that have `features`."""
        if self.calibration:
            return self.calibration.apply(probabilities, features, live)
        if applicable := [correction for correction in self.corrections if correction.live == live]:
            return corrections.apply_corrections(applicable, probabilities, features)
        return probabilities


class _StoredModel(msgspec.Struct, omit_defaults=True):
    classes: tuple[str, ...]
    columns: tuple[str, ...]
    features: ExtractorName
    margin: float
    live: dict[str, Any]
    hindsight: dict[str, Any]
    live_features: tuple[str, ...] = ()
    hindsight_features: tuple[str, ...] = ()
    calibration: dict[str, Any] | None = None
    corrections: tuple[StoredCorrection, ...] = ()


def to_dict(model: Model) -> dict[str, Any]:
    """Convert `model` to JSON-compatible values."""
    converted: dict[str, Any] = {
        "live": parameters.to_dict(model.live),
        "hindsight": parameters.to_dict(model.hindsight),
        "calibration": model.calibration and calibration.to_dict(model.calibration),
        "corrections": tuple(map(corrections.to_stored, model.corrections)),
    }
    return msgspec.to_builtins(_StoredModel(**vars(model) | converted))


def from_dict(document: dict[str, Any]) -> Model:
    """Build a model from `document`, as any release's `to_dict` returned it."""
    try:
        stored = msgspec.convert(document, _StoredModel)
    except msgspec.ValidationError as error:
        raise RigstateError(f"the model is corrupt: {error}") from None
    if stored.features == "drilling" and not stored.live_features:
        stored.live_features = tuple(_ORIGINAL_LIVE_FEATURES.split())
        stored.hindsight_features = tuple(_ORIGINAL_HINDSIGHT_FEATURES.split())
    live, hindsight = parameters.from_dict(stored.live), parameters.from_dict(stored.hindsight)
    if stored.calibration and (stored.live_features or stored.hindsight_features or stored.features != "plain"):
        raise RigstateError("the model is corrupt: only a model of plain columns has a calibration")
    converted: dict[str, Any] = {
        "live": live,
        "hindsight": hindsight,
        "calibration": stored.calibration and calibration.from_dict(stored.calibration, live.channels, live.classes),
        "corrections": tuple(
            corrections.from_stored(
                correction, len(stored.live_features if correction.live else stored.hindsight_features), live.classes
            )
            for correction in stored.corrections
        ),
    }
    return Model(**msgspec.structs.asdict(stored) | converted)
