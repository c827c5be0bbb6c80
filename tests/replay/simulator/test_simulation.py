from dataclasses import fields, replace

import numpy as np
import pytest

from rigstate.core.errors import RigstateError
from rigstate.filters.drilling import activities
from rigstate.filters.drilling.activities import (
    ACTIVITIES,
    CONNECTION,
    DRILLING,
    STATES,
    TRIPPING_IN,
    TRIPPING_OUT,
    UNKNOWN,
)
from rigstate.filters.drilling.channels import (
    BIT_DEPTH,
    BLOCK_POSITION,
    FLOW,
    HOLE_DEPTH,
    HOOKLOAD,
    TORQUE,
    WEIGHT_ON_BIT,
)
from rigstate.replay.simulator import HELD_OUT_KINDS, RigKind, sample_rig_kind, simulate
from rigstate.replay.simulator.labelling import find_spans

ERROR_FREE = {
    "period": 2,
    "noise": 0,
    "heave_m": 0,
    "depth_resolution_m": 0.001,
    "hole_depth_step_m": 0.001,
    "bit_trails_m": 0,
    "tally_error_m": 0,
    "follows_block_share": 0,
    "blank_share": 0,
    "faults_per_day": 0,
    "held": (),
    "absent": (),
    "dead": (),
}
KINDS = [sample_rig_kind(np.random.default_rng(seed)) for seed in range(500)]


def test_seed_gives_same_log_with_explicit_kind():
    first = simulate(7, 5)
    repeated = simulate(7, 5, first.kind)
    np.testing.assert_array_equal(first.log.values, repeated.log.values)
    np.testing.assert_array_equal(first.log.labels, repeated.log.labels)
    assert not np.array_equal(first.log.labels, simulate(8, 5, first.kind).log.labels)


def test_the_sample_period_changes_nothing_else():
    kind = RigKind(noise=0, follows_block_share=0.3)
    fast, slow = (simulate(3, 12, replace(kind, period=period)) for period in (0.5, 30))
    np.testing.assert_array_equal(fast.log.time[::60], slow.log.time)
    np.testing.assert_array_equal(fast.log.values[::60], slow.log.values)
    np.testing.assert_array_equal(fast.log.labels[::60], slow.log.labels)
    np.testing.assert_array_equal(fast.states[::60], slow.states)


@pytest.mark.parametrize(("seed", "kind"), list(enumerate([*KINDS[:30], *HELD_OUT_KINDS.values()])))
def test_every_rig_kind_satisfies_mechanical_invariants(seed, kind):
    log, states, _ = simulate(seed, 24, replace(kind, **ERROR_FREE))
    bit, hole, block, hookload = log.values[:, [BIT_DEPTH, HOLE_DEPTH, BLOCK_POSITION, HOOKLOAD]].T
    in_slips = states == activities.IN_SLIPS
    stays_in, stays_out = in_slips[1:] & in_slips[:-1], ~in_slips[1:] & ~in_slips[:-1]

    assert ((bit >= 0) & (bit <= hole)).all()
    assert (np.diff(hole) >= 0).all()
    assert np.abs(np.diff(bit)[stays_in]).max() < 0.5
    assert np.abs(np.diff(bit + block)[stays_out]).max() < 0.5
    assert -0.1 < (block - kind.block_zero_m).min() < (block - kind.block_zero_m).max() < kind.tripping_stand_m + 15
    assert np.median(hookload[in_slips]) == pytest.approx(kind.block_weight_kn, rel=0.07, abs=1)

    assert np.diff(hole)[log.labels[1:] == DRILLING].sum() >= 0.99 * (hole[-1] - hole[0])
    assert np.sum(in_slips[log.labels == CONNECTION]) >= 0.98 * np.sum(log.labels == CONNECTION)
    for code, direction in (TRIPPING_IN, 1), (TRIPPING_OUT, -1):
        complete_spans = [
            (first, last) for first, last in find_spans(log.labels == code) if first and last < len(log) - 1
        ]
        assert all(direction * (bit[last] - bit[first]) > 50 for first, last in complete_spans)


def test_random_rigs_show_every_activity_and_state_and_start_in_any():
    simulations = [simulate(seed, 6) for seed in range(80)]
    labels = np.concatenate([simulation.log.labels for simulation in simulations])
    assert np.bincount(labels[labels != UNKNOWN]).min() > 0.02 * len(labels)
    assert set(np.concatenate([simulation.states for simulation in simulations])) == set(range(len(STATES)))
    assert {simulation.log.labels[0] for simulation in simulations} >= set(range(len(ACTIVITIES)))
    assert all((np.diff(simulation.log.time) > 0).all() for simulation in simulations)


@pytest.mark.parametrize("seed", range(10))
def test_showcase_has_every_activity_within_two_hours(seed):
    assert set(simulate(seed, 2, showcase=True).log.labels) >= set(range(len(ACTIVITIES)))


def test_sampled_kinds_vary_in_every_field():
    assert all(len({getattr(kind, field.name) for kind in KINDS}) > 1 for field in fields(RigKind))


@pytest.mark.parametrize("name", HELD_OUT_KINDS)
def test_held_out_kinds_lie_outside_the_random_ones(name):
    float_fields = [field.name for field in fields(RigKind) if field.type is float]
    sampled = np.array([[getattr(kind, field_name) for field_name in float_fields] for kind in KINDS])
    held_out = np.array([getattr(HELD_OUT_KINDS[name], field_name) for field_name in float_fields])
    assert np.count_nonzero((held_out < sampled.min(axis=0)) | (held_out > sampled.max(axis=0))) >= 2


def test_recorder_applies_systematic_errors_of_its_kind():
    kind = RigKind(absent=("torque_knm",), dead=("flow_in_lpm",), held=("hookload_kn",), held_s=20, bit_trails_m=1)
    log, states, _ = simulate(1, 4, kind, showcase=True)
    values = log.values
    assert np.isnan(values[:, TORQUE]).all()
    assert not values[:, FLOW].any()
    assert not np.ptp(values[:, HOOKLOAD].reshape(-1, 4), axis=1).any()
    assert (values[:, HOLE_DEPTH] - values[:, BIT_DEPTH]).min() > 0.5
    assert np.median(values[states == activities.IN_SLIPS, WEIGHT_ON_BIT]) > 4 * kind.weight_on_bit_kn


def test_recorder_faults_corrupt_log_and_empty_frames_have_no_label():
    log = simulate(1, 48, RigKind(faults_per_day=10)).log
    empty = np.isnan(log.values).all(axis=1)
    assert empty.any()
    assert (log.labels[empty] == UNKNOWN).all()
    assert np.diff(log.time).max() > 60
    assert np.nanmax(np.abs(np.diff(log.values[:, BIT_DEPTH]))) > 500


@pytest.mark.parametrize("hours", [0, -1, np.nan, 1e9])
def test_invalid_duration_is_rejected(hours):
    with pytest.raises(RigstateError, match="cannot simulate"):
        simulate(0, hours)
