"""All of the daemon's sockets, opened together under one policy on who may connect."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import zmq

from rigstate.monitor.metrics.daemon_metrics import DaemonMetrics
from rigstate.monitor.network import keys
from rigstate.monitor.network.connections import ConnectionTable
from rigstate.monitor.network.receiver import FrameReceiver
from rigstate.monitor.network.sockets import SUBSCRIBE, Context, Endpoint, Link, parse_endpoint
from rigstate.monitor.settings import FRAMES_ENDPOINT, Settings

MAX_QUEUED_MESSAGES = 500_000  # for each subscriber; one that falls further behind misses some, and delays nobody

_LINGER_S = 3.0
_MAX_SUBSCRIPTIONS_PER_CALL = 1000
_SEND_MORE = int(zmq.SNDMORE)


class Ports(NamedTuple):
    """The daemon's sockets, and their connections."""

    receiver: FrameReceiver
    output: Link
    connections: ConnectionTable
    allow_list: keys.AllowList | None

    def publish(self, topics: Iterable[bytes], bodies: Iterable[bytes]) -> None:
        """Send each of `bodies` on the corresponding one of `topics`."""
        socket, send = self.output.socket, zmq.backend.Socket.send  # twice as fast as the wrapper around it
        for topic, body in zip(topics, bodies, strict=True):
            send(socket, topic, _SEND_MORE)
            send(socket, body)

    def read_subscriptions(self) -> Iterator[bytes]:
        """Yield each new subscription to the output, and the last unsubscription from a prefix."""
        for _ in range(_MAX_SUBSCRIPTIONS_PER_CALL):
            try:
                message = self.output.socket.recv(zmq.DONTWAIT, copy=False)
            except zmq.Again:
                return
            if self.allow_list and message.bytes.startswith(SUBSCRIBE):
                self.connections.identify_senders(self.output, [message])  # so that a removed key is disconnected
            yield message.bytes

    def list_clients(self) -> list[str]:
        """Return the names of the clients whose keys are allowed."""
        return self.allow_list.list_clients() if self.allow_list else []


@contextmanager
def open_ports(settings: Settings, metrics: DaemonMetrics) -> Iterator[Ports]:
    """Open the sockets that `settings` names. Rejected frames and clients are counted in `metrics`."""
    input_endpoints, output_endpoint = _parse_endpoints(settings)
    security = keys.load_server_options(settings.keys) if settings.keys else {}
    allow_list = keys.AllowList(settings.keys, metrics.reject_client) if settings.keys else None
    with ExitStack() as stack:
        context: Context = zmq.Context()
        context.set(zmq.MAX_SOCKETS, 1024 + 6 * len(input_endpoints))  # three a link, and twice that during a rebuild
        stack.callback(context.destroy, 0)
        if allow_list:
            stack.enter_context(_run_authenticator(context, allow_list))
        options: keys.SocketOptions = {zmq.XPUB_VERBOSE: 1, zmq.SNDHWM: MAX_QUEUED_MESSAGES}
        output = Link(context, zmq.XPUB, output_endpoint, options | security)
        stack.callback(output.close, _LINGER_S)
        connections = ConnectionTable(allow_list)
        receiver = FrameReceiver(context, input_endpoints, security, settings.relink_after, connections, metrics)
        stack.callback(receiver.close)
        yield Ports(receiver, output, connections, allow_list)


def _parse_endpoints(settings: Settings) -> tuple[list[Endpoint], Endpoint]:
    may_expose = settings.insecure or settings.keys is not None
    inputs = [parse_endpoint(address, False, may_expose) for address in dict.fromkeys(settings.subscribe)]
    if settings.listen or not inputs:
        inputs.append(parse_endpoint(settings.listen or FRAMES_ENDPOINT, True, may_expose))
    return inputs, parse_endpoint(settings.publish, True, may_expose)


@contextmanager
def _run_authenticator(context: Context, allow_list: keys.AllowList) -> Iterator[None]:
    """Without an authenticator, CURVE admits anyone who knows the server's public key."""
    from zmq.auth.thread import ThreadAuthenticator

    authenticator = ThreadAuthenticator(context)
    authenticator.configure_curve_callback(keys.DOMAIN, allow_list)
    authenticator.start()
    try:
        yield
    finally:
        authenticator.stop()
