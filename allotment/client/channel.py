"""A shell or a TCP connection inside one's own running job."""

import threading
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import NamedTuple

from allotment.client.connection import Connection, Socket
from allotment.client.errors import AllotmentError

_CHUNK_BYTES = 1 << 18

_EVENT = "{ channel data notice exitCode }"
_SHELL = f"""subscription($id: ID!, $command: [String!], $terminal: TerminalInput) {{
    jobShell(id: $id, command: $command, terminal: $terminal) {_EVENT} }}"""
_PORT = f"subscription($id: ID!, $port: Int!) {{ jobPort(id: $id, port: $port) {_EVENT} }}"
_SEND = """mutation($channel: String!, $data: Base64, $terminal: TerminalInput, $isLast: Boolean!) {
    sendToChannel(channel: $channel, data: $data, terminal: $terminal, isLast: $isLast) }"""
_EVENTS = "events"


class Event(NamedTuple):
    data: bytes
    notice: str | None
    exit_code: int | None


class Channel:
    """One thread reads its events, and others may send."""

    def __init__(self, socket: Socket) -> None:
        self._socket, self._ids = socket, count()
        self._name: str | None = None
        self._may_send = threading.Semaphore(0)
        self._is_over = False

    def __iter__(self) -> Iterator[Event]:
        try:
            while True:
                try:
                    id, data = self._socket.next()
                except AllotmentError as error:
                    if error.field != "channel":
                        raise
                    continue  # Input crossed with the channel's end, which is on its way.
                if id != _EVENTS:
                    if data:
                        self._may_send.release()
                elif data is None:
                    return
                else:
                    (event,) = data.values()
                    if self._name is None:
                        self._name = event["channel"]
                        self._may_send.release()
                    yield Event(b64decode(event["data"]), event["notice"], event["exitCode"])
        finally:
            self._is_over = True
            self._may_send.release()

    def send(self, data: bytes = b"", *, terminal: dict[str, object] | None = None, is_last: bool = False) -> bool:
        """Waits until the job has taken what was sent before. False once the channel is over."""
        from websockets.exceptions import WebSocketException

        self._may_send.acquire()
        if not self._is_over:
            sent = {"channel": self._name, "data": b64encode(data).decode(), "terminal": terminal, "isLast": is_last}
            with suppress(WebSocketException):
                self._socket.begin(str(next(self._ids)), _SEND, sent)
                return True
        self._may_send.release()
        return False

    def send_from(self, read: Callable[[int], bytes]) -> None:
        """In a thread of its own, sends all that `read` gives and then the end of input."""

        def copy() -> None:
            with suppress(OSError):
                while (data := read(_CHUNK_BYTES)) and self.send(data):
                    pass
            self.send(is_last=True)

        threading.Thread(target=copy, daemon=True).start()


@contextmanager
def open_channel(connection: Connection, job_id: str, **variables: object) -> Iterator[Channel]:
    """Takes a `port`, or else a shell's `command` and `terminal`."""
    with connection.socket() as socket:
        socket.begin(_EVENTS, _PORT if "port" in variables else _SHELL, {"id": job_id, **variables})
        yield Channel(socket)
