"""A handler that makes pynetdicom's connections faster."""

import socket
from functools import partial
from typing import Any

from pynetdicom import evt

LARGEST_READ_BYTES = 2**20


def _speed_up(event: evt.Event) -> None:
    wrapper: Any = event.assoc.dul.socket
    # A message's last small packet would otherwise wait some 40 ms for an acknowledgement.
    wrapper.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    wrapper.recv = partial(_receive, wrapper.socket)


def _receive(connection: socket.socket, count: int) -> bytearray:
    """pynetdicom's own reads 4 KB at a time, and after each waits for the GIL, which scoring may hold."""
    received = bytearray()
    while len(received) < count and (part := connection.recv(min(count - len(received), LARGEST_READ_BYTES))):
        received += part
    return received


FASTER = evt.EVT_CONN_OPEN, _speed_up
