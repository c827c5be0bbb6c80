"""The least that a pyzmq service does for each frame: receive it, decode it, and send a fixed reply."""

import json
import sys

import msgspec
import zmq

DECODERS = {"json": json.loads, "msgspec": msgspec.json.decode}
REPLY = json.dumps(
    {
        "time": "2026-03-01T10:00:05Z",
        "activity": "drilling",
        "state": "rotary_drilling",
        "probabilities": {"drilling": 0.99, "connection": 0.0, "tripping_in": 0.0, "tripping_out": 0.0, "other": 0.01},
    }
).encode()


def main(decoder):
    context, decode = zmq.Context(), DECODERS[decoder]
    frames, output = context.socket(zmq.SUB), context.socket(zmq.PUB)
    frames.rcvhwm, output.sndhwm = 100_000, 0
    frames.subscribe(b"frame/")
    for socket in (frames, output):
        socket.bind("tcp://127.0.0.1:*")
    print(frames.last_endpoint.decode(), output.last_endpoint.decode(), flush=True)
    while True:
        _, body = frames.recv_multipart()
        decode(body)
        output.send_multipart([b"activity/rig/", REPLY])


if __name__ == "__main__":
    main(sys.argv[1])
