"""Getting a reply from a model's servers, through whatever goes wrong on the way."""

import asyncio
import random
import time
from typing import NamedTuple

import aiohttp

from ksweep.generation import openai_api
from ksweep.generation.access import Access
from ksweep.generation.messages import Halt, Refusal, Reply, Request
from ksweep.generation.openai_api import Trouble
from ksweep.generation.replicas import Replica, best_of

_TRIES, _WEB_PAGES = 10, 3
_CONNECT_SECONDS = 10
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 5.0
_LONGEST_RETRY_AFTER_SECONDS = 900
_LONGEST_BODY_BYTES = 16 << 20


class _Setback(NamedTuple):
    trouble: Trouble
    quoted: str
    wait: float | None = None


class Client:
    """Made and used in one event loop."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._model = access.model
        self._replicas = [Replica(url) for url in access.urls]
        self._length_field = "max_tokens"
        self._last_success = 0.0
        self._halt: Halt | None = None
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),  # uvicorn's is 5.
            timeout=aiohttp.ClientTimeout(self._model.request_timeout, connect=_CONNECT_SECONDS),
            headers=access.headers,
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def ask(self, request: Request) -> Reply | Refusal:
        """Raises `Halt` if no other request would do better."""
        failures, pause = 0, _FIRST_PAUSE_SECONDS
        replica: Replica | None = None
        troubled_since: float | None = None
        while True:
            replica = await self._open_replica(just_failed=replica)
            outcome = await self._post(replica, request)
            now = time.monotonic()
            if isinstance(outcome, Reply):
                replica.note_success()
                self._last_success = now
                if outcome.finish_reason == "content_filter":
                    return Refusal("the provider's content filter withheld the reply")
                return self._access.without_key(outcome)
            trouble, quoted, wait = outcome
            if (
                trouble is Trouble.WEB_PAGE
            ):  # A proxy's hiccup, unless there is never anything else.
                is_all_there_is = failures >= _WEB_PAGES and not self._last_success
                trouble = Trouble.ADDRESS if is_all_there_is else Trouble.PASSING
            is_gone = trouble in (Trouble.ADDRESS, Trouble.MODEL)
            others = [each for each in self._replicas if each is not replica]
            if others and (is_gone or (wait or 0) > _LONGEST_RETRY_AFTER_SECONDS):
                self._replicas = others
                continue
            if trouble is Trouble.TOO_LONG:
                return Refusal(f"the prompt and max_tokens exceed the context ({quoted})", True)
            if trouble is Trouble.THIS_REQUEST:
                return Refusal(f"the server refused the request ({quoted})")
            if trouble is Trouble.LENGTH_FIELD:
                self._length_field = "max_completion_tokens"
                continue
            if trouble not in (Trouble.PASSING, Trouble.OVERLOAD):
                reason = self._access.explain(trouble, replica.url, quoted)
                raise Halt(reason, is_setting=trouble is not Trouble.QUOTA)
            if wait is None:
                replica.note_failure()
            elif wait > _LONGEST_RETRY_AFTER_SECONDS:
                raise Halt(f"{replica.url} asks us to wait {wait:.0f} s ({quoted}). Wait")
            else:
                replica.closed_until = max(replica.closed_until, now + wait)
            failures += trouble is Trouble.PASSING
            if failures >= _TRIES:
                return Refusal(f"the request failed {_TRIES} times ({quoted})")
            troubled_since = troubled_since or now + (wait or 0)
            self._check_patience(now - max(troubled_since, self._last_success), replica, quoted)
            await asyncio.sleep(pause * random.uniform(0.5, 1.0))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def stop_retrying(self, halt: Halt) -> None:
        """Requests in flight still end, since their replies are paid for."""
        self._halt = halt

    def _check_patience(self, waited: float, replica: Replica, quoted: str) -> None:
        patience = self._model.patience
        if waited > patience and not any(each.busy for each in self._replicas):
            raise Halt(
                f"{replica.url} gave no reply for {patience:g} s ({quoted}). Check the server"
            )

    async def _open_replica(self, just_failed: Replica | None) -> Replica:
        while self._halt is None:
            replica = best_of(self._replicas, just_failed)
            if (wait := replica.closed_until - time.monotonic()) <= 0:
                return replica
            await asyncio.sleep(min(wait, 1.0))
        raise self._halt

    async def _post(self, replica: Replica, request: Request) -> Reply | _Setback:
        body = openai_api.body_of(request, self._model, self._length_field)
        started = time.monotonic()
        replica.busy += 1
        try:
            async with self._session.post(
                replica.url + openai_api.PATHS[self._model.endpoint],
                json=body,
                proxy=self._access.proxies.get(replica.url),
                allow_redirects=False,  # The user named this host, and no other.
            ) as response:
                payload = bytearray()
                while len(payload) <= _LONGEST_BODY_BYTES and (
                    part := await response.content.readany()
                ):
                    payload += part
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            # Not this request's fault, so it costs none of its tries.
            return _Setback(Trouble.OVERLOAD, self._access.masked(str(error)))
        except TimeoutError:
            return _Setback(Trouble.PASSING, f"no answer in {self._model.request_timeout:g} s")
        except (aiohttp.ClientError, OSError) as error:
            # The error's own text can hold the request's headers.
            return _Setback(Trouble.PASSING, f"the connection was cut: {type(error).__name__}")
        finally:
            replica.busy -= 1
        latency = round(time.monotonic() - started, 4)
        if response.status == 200 and (reply := openai_api.reply_in(bytes(payload), latency)):
            return reply
        complaint = openai_api.complaint_in(bytes(payload))
        return _Setback(
            openai_api.trouble_of(response.status, complaint, body),
            self._access.quoted(response.status, complaint),
            openai_api.seconds_to_wait(response.headers.get("Retry-After")),
        )
