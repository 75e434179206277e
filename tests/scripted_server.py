"""A stand-in for a model server, on loopback. A script decides what each request gets."""

import asyncio
import inspect
import socket
import threading

from aiohttp import web

CUT = object()  # Half an answer, then the connection closes.


def answer(text, finish_reason="stop", usage=(10, 5), choices=1, **message):
    choice = {"message": {"content": text, **message}, "text": text, "finish_reason": finish_reason}
    counts = usage and dict(zip(("prompt_tokens", "completion_tokens"), usage, strict=True))
    return web.json_response({"model": "m-2026", "choices": [choice] * choices, "usage": counts})


def error(status, message, code=None, **headers):
    body = {"error": {"message": message, "code": code}}
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return web.json_response(body, status=status, headers=headers)


def prompt_of(body):
    return body["prompt"] if "prompt" in body else body["messages"][-1]["content"]


class ScriptedServer:
    """`script(body)` gives a response, a reply's text, or `CUT`. It may be a coroutine."""

    def __init__(self, script, key=None, models=("m",), port=0):
        self.script, self.key, self.models = script, key, models
        self.requests, self.answered = [], []
        self.busy = self.most_busy = 0
        self._socket = socket.create_server(("127.0.0.1", port), backlog=2048)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/v1"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def die(self):
        """From a script: stops listening, and cuts every connection."""
        self._site._server.close()
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        return CUT

    async def _start(self):
        application = web.Application()
        if self.models:
            application.router.add_get("/v1/models", self._list)
        for path in ("/v1/chat/completions", "/v1/completions"):
            application.router.add_post(path, self._complete)
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        self._site = web.SockSite(self._runner, self._socket, backlog=2048)
        await self._site.start()

    def _refusal(self, request):
        given = request.headers.get("Authorization")
        if self.key and given != f"Bearer {self.key}":
            return error(401, f"Incorrect API key provided: {given}")
        return None

    async def _list(self, request):
        listing = {"data": [{"id": name} for name in self.models]}
        return self._refusal(request) or web.json_response(listing)

    async def _complete(self, request):
        if (refusal := self._refusal(request)) is not None:
            return refusal
        body = await request.json()
        self.requests.append(body)
        self.busy += 1
        self.most_busy = max(self.most_busy, self.busy)
        try:
            response = self.script(body)
            response = await response if inspect.isawaitable(response) else response
        finally:
            self.busy -= 1
        if response is CUT:
            if request.transport:
                request.transport.write(b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"cho')
                request.transport.close()
            return web.Response()
        response = answer(response) if isinstance(response, str) else response
        if response.status == 200:
            self.answered.append(body)
        return response
