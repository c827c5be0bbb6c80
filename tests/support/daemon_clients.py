"""Clients of a daemon under test: rigs' frames, plain pyzmq sockets, and the other commands."""

import atexit
import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import zmq
import zmq.auth

from rigstate.api.model_files import load_model
from rigstate.core.arrow import from_seconds
from rigstate.filters.classifier import classify
from rigstate.filters.dlcm.sampling import sample_parameters
from rigstate.filters.drilling.activities import STATES, append_unknown
from rigstate.filters.model import Model
from rigstate.filters.predictions import PROBABILITY_DECIMALS
from rigstate.monitor.storage import archive, journal
from rigstate.monitor.wire import encode_frame, make_frame_topic
from rigstate.replay.simulator import simulate
from tests.support.daemon_process import RIGSTATE

TIMEOUT_S = 60


@cache
def simulate_rig_log(rig="A", hours=2, seed=0):
    return replace(simulate(seed, hours, showcase=True).log, rig=rig)


def make_generic_model():
    """A model of a user's own columns and classes, with names that no program would choose."""
    parameters = sample_parameters(2, 2, 2, 2, np.random.default_rng(0))
    return Model(('dead "calm"', "storm"), ('rain (")', "state"), "plain", parameters, parameters)


def encode_messages(log):
    rows = zip(log.time.tolist(), log.values.tolist(), strict=True)
    return [
        (make_frame_topic(log.rig), encode_frame(dict(zip(log.columns, values, strict=True), time=timestamp), seq))
        for seq, (timestamp, values) in enumerate(rows)
    ]


def compute_expected_predictions(log, model=None, **method):
    """The activity, state and probabilities of each frame in an uninterrupted run."""
    model = model or load_model()
    predictions = classify(model, log, live=True, **method)
    rows = zip(
        predictions.activity,
        predictions.state,
        predictions.probabilities.round(PROBABILITY_DECIMALS).tolist(),
        strict=True,
    )
    return [
        (append_unknown(model.classes)[a], append_unknown(STATES)[s], [None if p != p else p for p in ps])
        for a, s, ps in rows
    ]


def extract_prediction(message):
    return message["activity"], message["state"], list(message["probabilities"].values())


def extract_archived_predictions(table):
    return [
        (row["activity"], row["state"], [value for name, value in row.items() if name.startswith("p_")])
        for row in table.to_pylist()
    ]


def read_archive(data):
    return pq.read_table(data)


def reserve_endpoint():
    """The port stays bound without listening, so a server can take it by number, and none is given it by chance."""
    holder = socket.socket()
    atexit.register(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return f"tcp://127.0.0.1:{holder.getsockname()[1]}"


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition was not met within the timeout"
        time.sleep(0.03)
    return result


def run_command(*arguments, **options):
    command = [*RIGSTATE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=5 * TIMEOUT_S, **options)


@contextmanager
def start_command(*arguments, **options):
    with subprocess.Popen([*RIGSTATE, *map(str, arguments)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def open_socket(kind, endpoint, binds=False, options=None):
    with zmq.Context() as context, context.socket(kind) as peer:
        peer.linger = peer.sndhwm = peer.rcvhwm = 0
        peer.rcvtimeo = TIMEOUT_S * 1000
        for option, value in (options or {}).items():
            peer.set(option, value)
        if kind == zmq.SUB:
            peer.subscribe(b"activity/")
        (peer.bind if binds else peer.connect)(endpoint)
        yield peer


class Client:
    def __init__(self, sender, receiver):
        self.sender, self.receiver = sender, receiver

    def send(self, messages):
        for parts in messages:
            self.sender.send_multipart(parts)

    def receive_predictions(self, count):
        return receive_messages(self.receiver, count)

    def exchange(self, messages):
        self.send(messages)
        return self.receive_predictions(len(messages))


def receive_messages(receiver, count):
    parts = (receiver.recv_multipart() for _ in range(count))
    return [{"topic": topic.decode(), **json.loads(body)} for topic, body in parts]


@contextmanager
def connect_client(daemon, options=None):
    with (
        open_socket(zmq.SUB, daemon.output, options=options) as receiver,
        open_socket(zmq.XPUB, daemon.frames, options=options) as sender,
    ):
        sender.recv()
        time.sleep(0.3)  # a subscription is not acknowledged
        yield Client(sender, receiver)


def write_logs(directory, *logs):
    tables = [
        pa.table(
            {
                "time": from_seconds(log.time),
                "rig": [log.rig] * len(log),
                **dict(zip(log.columns, log.values.T, strict=True)),
            }
        )
        for log in logs
    ]
    pq.write_table(pa.concat_tables(tables), directory / "log.parquet")
    return directory / "log.parquet"


def snapshot_archive(data_directory, copy_directory, rig):
    """The rows of `rig` that the archive would have if the daemon were killed now. It must not be checkpointing."""
    shutil.copytree(data_directory, copy_directory)
    assert archive.add_segments(copy_directory, journal.list_segments(copy_directory)) == []
    return read_archive(copy_directory).filter(pc.field("rig") == rig)


def get_archived_times(table):
    return [timestamp.timestamp() for timestamp in table["time"].to_pylist()]


def load_curve_options(key_directory, name):
    """As a client written without rigstate would load them."""
    public, secret = zmq.auth.load_certificate(key_directory / f"{name}.key_secret")
    server = zmq.auth.load_certificate(key_directory / "server.key")[0]
    return {zmq.CURVE_SERVERKEY: server, zmq.CURVE_PUBLICKEY: public, zmq.CURVE_SECRETKEY: secret}
