"""Simulated drilling rigs of many kinds, with labels: to train and test the classifier, and to run the demo."""

from rigstate.replay.simulator.faults import SHOWCASE_FAULTS, Fault
from rigstate.replay.simulator.kinds import HELD_OUT_KINDS, RigKind, sample_rig_kind
from rigstate.replay.simulator.simulation import Simulation, simulate

__all__ = ["HELD_OUT_KINDS", "SHOWCASE_FAULTS", "Fault", "RigKind", "Simulation", "sample_rig_kind", "simulate"]
