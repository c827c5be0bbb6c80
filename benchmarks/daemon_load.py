"""Clients of a daemon under test: simulated rigs' frames, a socket that sends them, and one for the predictions."""

import time

import zmq

from rigstate.monitor import wire
from rigstate.replay.simulator import simulate

PERIOD_S = 5.0

_KINDS_OF_RIG = 8
_HOURS = 12


class SimulatedFleet:
    """Any number of rigs with nine channels, each at its own offset in one of a few simulated logs."""

    def __init__(self, count):
        self.topics = [wire.make_frame_topic(f"rig-{number:05}") for number in range(count)]
        self._logs = [simulate(seed, _HOURS, showcase=True).log for seed in range(_KINDS_OF_RIG)]

    def make_message(self, number):
        """The rigs take turns, so this is frame `number // count` of rig `number % count`."""
        frame_index, rig = divmod(number, len(self.topics))
        log = self._logs[rig % len(self._logs)]
        values = log.values[(37 * rig + frame_index) % len(log)].round(2).tolist()
        frame = dict(zip(log.columns, values, strict=True), time=float(log.time[0]) + PERIOD_S * frame_index)
        return self.topics[rig], wire.encode_frame(frame, frame_index)


def connect(context, frames_endpoint, output_endpoint):
    """Neither socket drops a message, so whatever goes missing was lost by the process between them."""
    sender, receiver = context.socket(zmq.XPUB), context.socket(zmq.SUB)
    sender.sndhwm = receiver.rcvhwm = sender.linger = 0
    sender.rcvtimeo = receiver.rcvtimeo = 30_000
    receiver.subscribe(wire.ACTIVITY_TOPIC)
    receiver.connect(output_endpoint)
    sender.connect(frames_endpoint)
    sender.recv()
    time.sleep(0.5)
    return sender, receiver
