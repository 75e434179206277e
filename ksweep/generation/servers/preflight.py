"""Finding a wrong address, key or model name before the sweep, at no cost in tokens."""

import asyncio
import json
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

import aiohttp

from ksweep._errors import InputError
from ksweep.generation.client.access import Access
from ksweep.generation.client.server_errors import ErrorKind, parse_error
from ksweep.generation.client.transport import connector_for

_SECONDS = 6
_NAMES_SHOWN = 8
NO_ANSWER = (aiohttp.ClientError, OSError)

_log = logging.getLogger("ksweep")


def check(access: Access) -> Access:
    """A replica that refuses connections is kept, as it may come up. One that hangs is dropped."""
    with ThreadPoolExecutor(len(access.urls)) as pool:
        checks = {url: pool.submit(problem_with, access, url) for url in access.urls}
    unreachable, kept = [], []
    for url, done in checks.items():
        if isinstance(error := done.exception(), NO_ANSWER):
            unreachable.append(f"nothing answers at the address {url} ({_describe(error)})")
        elif problem := done.result():
            raise InputError(f"model {access.model.key}: {problem}.")
        if not isinstance(error, TimeoutError):
            kept.append(url)
    if len(unreachable) == len(checks):
        raise InputError(
            f'model {access.model.key}: {"; ".join(unreachable)}. Check "base_url", and that the '
            "server is running. --no-drawing grades stored replies without it."
        )
    for problem in unreachable:
        _log.warning("Model %s: %s. Its other replicas take the work.", access.model.key, problem)
    return replace(access, urls=kept)


def is_ready(access: Access, url: str) -> bool:
    """llama.cpp listens while it loads, and answers 503."""
    with ThreadPoolExecutor(1) as pool:  # This thread may have an event loop, as a notebook's does.
        done = pool.submit(_get, access, url, f"{url}/models")
    return not isinstance(done.exception(), NO_ANSWER) and done.result()[0] < 500


def is_warming_up(access: Access, url: str) -> bool:
    with suppress(*NO_ANSWER):
        return _get(access, url, f"{url.removesuffix('/v1')}/health")[0] == 503
    return False


def answers_without_key(access: Access, url: str) -> bool:
    """vLLM asks for its key under /v1, but not at /invocations."""
    served = _listing(_get(access, url, f"{url}/models")[1])
    is_vllm = any(entry.get("owned_by") == "vllm" for entry in served.values())
    return is_vllm or not problem_with(replace(access, key=None), url)


def _get(access: Access, replica: str, url: str) -> tuple[int, bytes]:
    async def get() -> tuple[int, bytes]:
        async with (
            aiohttp.ClientSession(connector=connector_for(access)) as session,
            session.get(
                url,
                headers=access.headers,
                proxy=access.proxies.get(replica),
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(_SECONDS),
            ) as response,
        ):
            return response.status, await response.read()

    return asyncio.run(get())


def _describe(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorError):
        return str(error.os_error.strerror or error.os_error)
    # The text of other errors can hold the request's headers.
    return f"no answer in {_SECONDS} s" if isinstance(error, TimeoutError) else type(error).__name__


def _listing(payload: bytes) -> dict[str, Any]:
    try:
        entries = json.loads(payload)["data"]
        return {
            str(name): each for each in entries for name in (each["id"], *each.get("aliases", ()))
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def problem_with(access: Access, url: str) -> str | None:
    """Where a server has no list of models, the first draw's answer tells instead."""
    status, payload = _get(access, url, f"{url}/models")
    served = _listing(payload) if status == 200 else {}
    if any(entry.get("owned_by") == "llamacpp" for entry in served.values()):
        # It shows its list without a key.
        status, payload = _get(access, url, f"{url.removesuffix('/v1')}/props")
    if status == 401 or (status == 403 and access.model.listed):
        summary = access.summarize(*parse_error(status, payload))
        return access.explain(ErrorKind.BAD_KEY, url, summary)
    if status == 404 and not url.endswith("/v1"):
        status, payload = _get(access, url, f"{url}/v1/models")
        if status == 401 or _listing(payload):
            return f'the address {url} lacks its /v1. Set "base_url" to {url}/v1'
    name = access.model.name
    if served and access.model.listed and not {name, f"{name}:latest"} & served.keys():
        names = ", ".join([*served][:_NAMES_SHOWN]) + ", ..." * (len(served) > _NAMES_SHOWN)
        return (
            f'{url} has no model named {name}; it serves {names}. Correct "name", or set '
            "listed = false if the server's list is incomplete"
        )
    return None
