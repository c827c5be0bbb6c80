"""Everything that is computed for each rig from its frames, in order.

    frames -> classifier -> live stages
                  `-> confirmer -> confirmed stages

`replay` runs the same stages over whole logs, with hindsight in place of the confirmer.
"""

from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.filters.classifier import Classifier
from rigstate.filters.drilling.confirmation import Confirmer
from rigstate.filters.drilling.confirmed_activities import ConfirmedActivityStage
from rigstate.filters.drilling.extractor import DrillingExtractor
from rigstate.filters.drilling.kpis.stage import KpiStage
from rigstate.filters.drilling.operations import OperationStage
from rigstate.filters.drilling.warnings import WarningSettings, make_warning_stages
from rigstate.filters.events import Events, concatenate_events
from rigstate.filters.predictions import Predictions
from rigstate.filters.stages import ClassifiedBatch, Stage
from rigstate.filters.state_tables import StateTables

_WARM_UP_FRAMES = 20


class PipelineOutput(NamedTuple):
    """What one batch of frames produced."""

    predictions: Predictions  # live, one for each frame
    events: Events  # only of the types that have any


class Pipeline:
    """Runs `classifier` and, for a rig model, the drilling stages. The caller keeps a table for each of `schemas`.

    `warning_settings` tunes the detectors. Unless `confirms`, only the live stages run.
    """

    def __init__(
        self, classifier: Classifier, warning_settings: WarningSettings | None = None, confirms: bool = True
    ) -> None:
        self.classifier = classifier
        self.input_columns = classifier.extractor.input_columns
        self._live_stages = make_warning_stages(warning_settings) if classifier.model.tracks_rig else []
        self._confirmed_stages: list[Stage] = []
        self._confirmer: Confirmer | None = None
        self.schemas = list(classifier.schemas)
        if isinstance(classifier.extractor, DrillingExtractor) and confirms:
            self._confirmer = Confirmer(classifier.model, classifier.extractor)
            self._confirmed_stages = [ConfirmedActivityStage(), KpiStage(), OperationStage()]
            self.schemas.append(self._confirmer.schema)
        self.stages = [*self._live_stages, *self._confirmed_stages]
        self.schemas += [stage.schema for stage in self.stages]

    def initialize(self, rig_count: int) -> StateTables:
        """Return the state of `rig_count` new rigs."""
        return {schema.name: schema.initialize(rig_count) for schema in self.schemas}

    def update(self, tables: StateTables, rig_indices: Integers, timestamps: Floats, values: Floats) -> PipelineOutput:
        """Process frames in order, and update the rows `rig_indices` of `tables`. See `Classifier.update`."""
        predictions, features = self.classifier.update(tables, rig_indices, timestamps, values)
        live = ClassifiedBatch(rig_indices, timestamps, values, predictions)
        chunks = [stage.update(tables[stage.schema.name], live) for stage in self._live_stages]
        if self._confirmer:
            for confirmed in self._confirmer.update(tables[self._confirmer.schema.name], live, features):
                chunks += [stage.update(tables[stage.schema.name], confirmed) for stage in self._confirmed_stages]
        nonempty = [{kind: records for kind, records in chunk.items() if len(records)} for chunk in chunks if chunk]
        return PipelineOutput(predictions, concatenate_events(nonempty) if nonempty else {})

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that no real frame waits for one."""
        timestamps, rig_indices = 3600.0 * np.arange(_WARM_UP_FRAMES), np.zeros(_WARM_UP_FRAMES, np.int64)
        tables = self.initialize(1)
        self.update(tables, rig_indices, timestamps, np.ones((_WARM_UP_FRAMES, len(self.input_columns))))
        for stage in self.stages:
            stage.finish(tables[stage.schema.name])
