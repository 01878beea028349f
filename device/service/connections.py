"""Closes connections that lead nowhere. uvicorn waits for ever for a request that never arrives."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

PATIENCE_SECONDS = 20
_HEADWAY_BYTES = 2**17
"""More than any request's head: a client that sends this much is ending an upload, and will then read its refusal."""


class WatchedConnection(H11Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch()

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        super().data_received(data)

    def on_response_complete(self) -> None:
        self._timer.cancel()
        self._watch()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _watch(self) -> None:
        self._received, self._unsent = 0, self.transport.get_write_buffer_size()
        self._timer = self.loop.call_later(PATIENCE_SECONDS, self._check)

    def _check(self) -> None:
        answering = self.cycle and not self.cycle.response_complete and not self.flow.write_paused
        if answering or self._received >= _HEADWAY_BYTES or self._unsent != self.transport.get_write_buffer_size():
            self._watch()
        else:
            self.transport.abort()
