"""Messages between a decoding process and its parent: JSON, each frame's followed by its raw pixels."""

import json
import socket
import struct
from typing import Any

Message = dict[str, Any]

_LENGTH = struct.Struct("I")


def send(connection: socket.socket, message: Message) -> None:
    text = json.dumps(message).encode()
    connection.sendall(_LENGTH.pack(len(text)) + text)


def receive(connection: socket.socket) -> Message:
    length = bytearray(_LENGTH.size)
    fill(connection, memoryview(length))
    text = bytearray(*_LENGTH.unpack(length))
    fill(connection, memoryview(text))
    message: Message = json.loads(text)
    return message


def fill(connection: socket.socket, buffer: memoryview) -> None:
    """Receive straight into `buffer`, as a rule in one system call, during which other threads run."""
    rest = buffer.cast("B")
    while rest:
        count = connection.recv_into(rest, 0, socket.MSG_WAITALL)
        if not count:
            raise EOFError
        rest = rest[count:]
