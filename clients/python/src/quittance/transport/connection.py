"""One WebSocket, with many JSON-RPC calls in flight."""

import asyncio
import itertools
import logging
import re
from contextlib import suppress
from http import HTTPStatus
from ssl import SSLCertVerificationError, SSLContext
from typing import Any, Self

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from ..codec import Encoded, decode, record
from ..errors import ErrorCode, PermissionDenied, QuittanceError, TooLarge, Unavailable, read_error
from .endpoint import Endpoint

MAX_REQUEST_BYTES = 16 << 20
_MAX_REPLY_BYTES = 64 << 20
_REPLY_ID = re.compile(r'"id":(\d+)')

# At lower levels the library logs headers and frames, which hold tokens and secrets.
_socket_log = logging.getLogger("quittance.socket")
_socket_log.setLevel(logging.CRITICAL)


class Connection:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._ids = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._reader = asyncio.create_task(self._read_replies())

    @classmethod
    async def open(cls, endpoint: Endpoint, ssl: SSLContext | None) -> Self:
        try:
            socket = await connect(
                endpoint.socket_url,
                additional_headers={"Authorization": f"Bearer {endpoint.token}"},
                proxy=None if endpoint.is_loopback else True,
                ssl=(ssl or True) if endpoint.has_tls else None,
                compression=None,
                max_size=_MAX_REPLY_BYTES,
                close_timeout=1,
                logger=_socket_log,
            )
        except InvalidStatus as error:
            status = error.response.status_code
            if status == HTTPStatus.UNAUTHORIZED:
                raise PermissionDenied(f"{endpoint.url} does not accept the token") from None
            if status == HTTPStatus.FORBIDDEN:
                raise PermissionDenied(f"{endpoint.url} does not go by that name; add it to its `hosts`") from None
            raise Unavailable(f"{endpoint.url} answered with HTTP {status}") from None
        except SSLCertVerificationError as error:
            raise PermissionDenied(f"the certificate of {endpoint.url} is not trusted: {error}") from None
        except (OSError, EOFError, WebSocketException) as error:
            raise Unavailable(f"{endpoint.url} cannot be reached: {error!r}") from None
        return cls(socket)

    @property
    def is_open(self) -> bool:
        return not self._reader.done()

    async def call(self, method: str, params: Encoded) -> Any:
        call_id = next(self._ids)
        request = record(jsonrpc="2.0", id=call_id, method=method, params=params).text.encode()
        # The server's own refusal would not say which call it was about.
        if len(request) > MAX_REQUEST_BYTES:
            raise TooLarge(f"the request has {len(request)} bytes, and the limit is {MAX_REQUEST_BYTES}")
        reply = self._replies[call_id] = asyncio.get_running_loop().create_future()
        try:
            await self._socket.send(request, text=True)
            outcome = await reply
        except ConnectionClosed:
            outcome = _lost()
        finally:
            del self._replies[call_id]
        if isinstance(outcome, QuittanceError):
            raise outcome
        return outcome

    async def close(self) -> None:
        await self._socket.close()
        await asyncio.wait([self._reader])

    async def _read_replies(self) -> None:
        try:
            with suppress(ConnectionClosed):
                while True:
                    self._take(await self._socket.recv(decode=True))
        finally:
            self._socket.transport.abort()
            for call_id in self._replies:
                self._answer(call_id, _lost())

    def _take(self, text: str) -> None:
        try:
            reply = decode(text)
        except (ValueError, RecursionError) as error:
            if found := _REPLY_ID.search(text):
                problem = QuittanceError(f"the reply cannot be read: {error}", ErrorCode.UNREADABLE_REPLY)
                self._answer(int(found[1]), problem)
            return
        if "error" not in reply:
            self._answer(reply.get("id"), reply.get("result"))
        elif reply.get("id") is not None:
            self._answer(reply["id"], read_error(reply["error"]))
        else:
            # It could be about any of the calls, so none of them knows where it stands.
            for call_id in self._replies:
                self._answer(call_id, Unavailable(f"the server could not read a request: {reply['error']['message']}"))

    def _answer(self, call_id: int, outcome: object) -> None:
        reply = self._replies.get(call_id)
        if reply is not None and not reply.done():
            reply.set_result(outcome)


def _lost() -> Unavailable:
    return Unavailable("the connection to the server was lost")
