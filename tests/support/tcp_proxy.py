"""A TCP proxy on loopback that delays, throttles, stalls and cuts its connections."""

import math
import queue
import socket
import struct
import threading
import time
from contextlib import suppress

_CHUNK_BYTES = 1 << 14


class TcpProxy:
    """Forwards `self.endpoint` to the endpoint `target`, with `delay_s` and `bytes_per_s` in each direction."""

    def __init__(self, target, delay_s=0.0, bytes_per_s=math.inf):
        self.delay_s, self.bytes_per_s = delay_s, bytes_per_s
        self.forwarded_bytes = 0
        self.is_accepting = True  # if not, new connections are closed at once
        self.flowing = threading.Event()  # while clear, every connection stalls
        self.flowing.set()
        self._target = ("127.0.0.1", int(target.rpartition(":")[2]))
        self._server = socket.create_server(("127.0.0.1", 0))
        self.endpoint = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"
        self._sockets, self._silenced = [], set()

    def __enter__(self):
        _start_thread(self._accept_connections)
        return self

    def __exit__(self, *exception):
        _shut_down(self._server)
        self._server.close()
        self.flowing.set()
        self.cut()

    def cut(self):
        """Reset every connection, discarding what is in flight."""
        while self._sockets:
            connection = self._sockets.pop()
            with suppress(OSError):
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            _shut_down(connection)
            connection.close()

    def silence(self):
        """Discard all further data of the current connections, and never tell either end."""
        self._silenced.update(self._sockets)

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                client = self._server.accept()[0]
                upstream = socket.socket()
                if not self.is_accepting or upstream.connect_ex(self._target):
                    client.close()
                    upstream.close()
                    continue
                self._sockets += [client, upstream]
                for source, sink in ((client, upstream), (upstream, client)):
                    chunks = queue.Queue(4096)
                    _start_thread(self._read_chunks, source, chunks)
                    _start_thread(self._write_chunks, chunks, source, sink)

    def _read_chunks(self, source, chunks):
        with suppress(OSError):
            while chunk := source.recv(_CHUNK_BYTES):
                chunks.put((time.monotonic() + self.delay_s, chunk))
        chunks.put((time.monotonic() + self.delay_s, b""))

    def _write_chunks(self, chunks, source, sink):
        free_at = 0.0
        with suppress(OSError):
            for due_at, chunk in iter(chunks.get, None):
                free_at = max(free_at, due_at) + len(chunk) / self.bytes_per_s
                time.sleep(max(free_at - time.monotonic(), 0.0))
                self.flowing.wait()
                if not chunk:
                    break
                if sink not in self._silenced:
                    sink.sendall(chunk)
                    self.forwarded_bytes += len(chunk)
        if sink not in self._silenced:
            _shut_down(sink)
            _shut_down(source)


def _start_thread(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _shut_down(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
