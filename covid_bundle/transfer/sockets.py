"""A handler for pynetdicom's connections."""

import socket

from pynetdicom import evt


def _send_at_once(event: evt.Event) -> None:
    """A message's last small packet would otherwise wait some 40 ms for an acknowledgement."""
    if (own := event.assoc.dul.socket) and own.socket:
        own.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


WITHOUT_DELAY = evt.EVT_CONN_OPEN, _send_at_once
