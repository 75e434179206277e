"""One try at a request: an HTTP exchange that ends in a reply or a failure."""

import time
from dataclasses import replace
from typing import NamedTuple

import aiohttp

from ksweep.generation.client.access import Access
from ksweep.generation.client.idle_timeout import IdleTimer
from ksweep.generation.client.max_tokens import lowered_max_tokens
from ksweep.generation.client.openai_api import PATHS, Dialect, request_body
from ksweep.generation.client.replicas import Replica
from ksweep.generation.client.response_body import MAX_REPLY_CHARACTERS, ResponseBody
from ksweep.generation.client.server_errors import ErrorKind, classify, parse_error, seconds_to_wait
from ksweep.generation.client.tcp_signature import signing_socket
from ksweep.generation.messages import Reply, Request

_CONNECT_SECONDS = 10
_KEEPALIVE_SECONDS = 4  # uvicorn's is 5.
# Once a reply is whole: for its token counts, and for the end that frees its connection.
_USAGE_SECONDS, _END_SECONDS = 10.0, 0.5


class Failure(NamedTuple):
    """A try that gave no reply."""

    kind: ErrorKind
    summary: str  # Only for showing: it is short, and has no API key in it.
    retry_after: float | None = None
    max_tokens: int | None = None  # A lower one, with which the request may be accepted.


def connector_for(access: Access) -> aiohttp.BaseConnector:
    if access.socket:
        return aiohttp.UnixConnector(access.socket, limit=0, keepalive_timeout=_KEEPALIVE_SECONDS)
    secret = access.tcp_secret
    return aiohttp.TCPConnector(
        limit=0,
        keepalive_timeout=_KEEPALIVE_SECONDS,
        socket_factory=(lambda _: signing_socket(secret)) if secret else None,
    )


class Transport:
    """The HTTP connections to one model's servers. Made and used in one event loop."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._model = access.model
        self._gives_finish_reasons = False
        self._unfinished_seeds: set[int] = set()
        self._session = aiohttp.ClientSession(
            connector=connector_for(access),
            timeout=aiohttp.ClientTimeout(total=None, connect=_CONNECT_SECONDS),
            headers=access.headers,
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def post(self, replica: Replica, request: Request, dialect: Dialect) -> Reply | Failure:
        fields = request_body(request, self._model, dialect)
        body, started, cut = ResponseBody(), time.monotonic(), None
        response: aiohttp.ClientResponse | None = None
        timer = IdleTimer(self._model.request_timeout, replica.last_tokens)
        replica.in_flight += 1
        try:
            async with (
                timer.deadline,
                self._session.post(
                    replica.url + PATHS[self._model.endpoint],
                    json=fields,
                    proxy=self._access.proxies.get(replica.url),
                    allow_redirects=False,  # The user named this host, and no other.
                ) as response,
            ):
                await _read(response, body, timer)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            return Failure(ErrorKind.UNREACHABLE, self._access.masked(str(error)))
        except TimeoutError:
            cut = f"the server was silent for {self._model.request_timeout:g} s"
        except (aiohttp.ClientError, OSError) as error:
            # The error's own text can hold the request's headers.
            cut = f"the connection was cut: {type(error).__name__}"
        finally:
            timer.cancel()
            replica.in_flight -= 1
        if body.is_too_long:
            return Failure(ErrorKind.REJECTED, f"its reply is over {MAX_REPLY_CHARACTERS >> 20} MB")
        reply = replace(body.builder.reply(), latency=round(time.monotonic() - started, 4))
        if response and response.status == 200 and self._is_whole(body, bool(cut)):
            self._gives_finish_reasons |= bool(body.is_stream and reply.finish_reason)
            return reply
        if response is None or (body.error is None and response.status == 200):
            kind = self._unfinished(body, request, dialect)
            return Failure(kind, cut or "the stream ended before the reply did")
        status, message = parse_error(response.status, body.error or b"")
        kind = classify(status, message, fields)
        if kind is ErrorKind.OUTPUT_EXHAUSTED:
            return replace(reply, finish_reason="length")
        if body.builder.size and kind is not ErrorKind.NO_QUOTA:
            # The request was accepted, so its form is not at fault, and each try is paid for.
            is_transient = kind in (ErrorKind.TRANSIENT, ErrorKind.OVERLOADED, ErrorKind.HTML_PAGE)
            kind = ErrorKind.TRANSIENT if is_transient else ErrorKind.REJECTED
        wait = seconds_to_wait(response.headers.get("Retry-After", ""))
        summary = self._access.summarize(status, message)
        return Failure(kind, summary, wait, lowered_max_tokens(request, kind, message))

    async def close(self) -> None:
        await self._session.close()

    def _is_whole(self, body: ResponseBody, was_cut: bool) -> bool:
        if not body.is_stream:
            return body.error is None and not was_cut
        if body.builder.finish_reason:  # Whatever fails after it costs only the token counts.
            return True
        has_counts = body.builder.has_choice and body.builder.usage is not None
        return body.is_done and has_counts and not self._gives_finish_reasons

    def _unfinished(self, body: ResponseBody, request: Request, dialect: Dialect) -> ErrorKind:
        """A proxy may close a broken stream in good form, so it takes two to tell."""
        if body.is_done and not self._gives_finish_reasons and dialect.streaming:
            if request.seed in self._unfinished_seeds:
                return ErrorKind.NO_FINISH_REASON
            self._unfinished_seeds.add(request.seed)
        return ErrorKind.TRANSIENT


async def _read(response: aiohttp.ClientResponse, body: ResponseBody, timer: IdleTimer) -> None:
    builder = body.builder
    while part := await response.content.readany():
        size = builder.size
        body.feed(part)
        timer.note_data(is_token=builder.size > size)
        if body.error is not None or body.is_too_long:
            return
        if body.is_done or builder.finish_reason:
            timer.expire_within(_END_SECONDS if body.is_done else _USAGE_SECONDS)
    body.close()
    timer.note_data(is_token=builder.size > 0)
