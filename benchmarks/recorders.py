"""Degrades real logs with the faults of other rigs and recorders. No model is trained on these."""

from dataclasses import replace

import numpy as np

from rigstate.api.model_files import load_model
from rigstate.filters.classifier import classify
from rigstate.filters.drilling.activities import IN_SLIPS
from rigstate.filters.drilling.channels import BIT_DEPTH, BLOCK_POSITION, HOLE_DEPTH, HOOKLOAD, WEIGHT_ON_BIT
from rigstate.filters.drilling.units import FOOT
from rigstate.learners.drilling import drop_channel
from rigstate.replay.simulator.labelling import find_spans

DEPTHS = [BIT_DEPTH, HOLE_DEPTH]


def transform_channel(log, channel, transform):
    values = log.values.copy()
    values[:, channel] = transform(values[:, channel])
    return replace(log, values=values)


def find_slips(log):
    return classify(load_model(), log).state == IN_SLIPS


def lighten_string(log):
    """A fifth of the string's weight, under a block of 200 kN."""
    block_weight = np.nanmedian(log.values[find_slips(log), HOOKLOAD])
    return transform_channel(log, HOOKLOAD, lambda load: 200 + (load - block_weight) / 5)


def move_bit_with_block(log):
    block, hoisted = log.values[:, BLOCK_POSITION], np.zeros(len(log))
    for first, last in find_spans(find_slips(log)):
        hoisted[first : last + 1] = np.nan_to_num(block[first : last + 1] - block[first])
    return transform_channel(log, BIT_DEPTH, lambda bit: np.minimum(bit - hoisted, log.values[:, HOLE_DEPTH]))


def add_bit_depth_noise(log):
    return transform_channel(log, BIT_DEPTH, lambda bit: np.random.default_rng(0).normal(bit, 0.08))


def delay_bit_depth(log):
    return transform_channel(log, BIT_DEPTH, lambda bit: bit[np.searchsorted(log.time, log.time - 30)])


def offset_weight_on_bit(log):
    return transform_channel(log, WEIGHT_ON_BIT, lambda weight: weight - 100)


def add_stale_hole_depth(log):
    return transform_channel(log, HOLE_DEPTH, lambda hole: np.nanmax(hole) + 500)


RECORDER_FAULTS = {
    "bit depth 5 m short": lambda log: transform_channel(log, BIT_DEPTH, lambda bit: bit - 5),
    "bit depth 30 s late": delay_bit_depth,
    "bit depth with 8 cm of noise": add_bit_depth_noise,
    "bit depth follows the empty block": move_bit_with_block,
    "bit depth copies hole depth": lambda log: transform_channel(log, BIT_DEPTH, lambda _: log.values[:, HOLE_DEPTH]),
    "hole depth copies bit depth": lambda log: transform_channel(log, HOLE_DEPTH, lambda _: log.values[:, BIT_DEPTH]),
    "hole depth stuck 500 m too deep": add_stale_hole_depth,
    "depths in whole feet": lambda log: transform_channel(log, DEPTHS, lambda depth: np.round(depth / FOOT) * FOOT),
    "light string, no block position": lambda log: drop_channel(lighten_string(log), "block_position_m"),
    "light string, no bit depth": lambda log: drop_channel(lighten_string(log), "bit_depth_m"),
    "weight on bit 100 kN low, no hole depth": lambda log: drop_channel(offset_weight_on_bit(log), "hole_depth_m"),
}
