"""A STAND-IN for a model that is quick to start: `generate`, or a server at a port or a socket.

Copy it beside a sweep file. It notes each request in asked.log there, and obeys files there:
`pace` holds its seconds per reply, `broken-PID` and `hung-PID` spoil one process, each
`doomed-*` file kills one server as it loads, and `warming-up` makes /health fail. A reply depends
only on its request.
"""

import json
import os
import random
import re
import socket
import socketserver
import sys
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path

FOLDER = Path(__file__).parent
ENDINGS = ["return x * {}", "return x * {}", "return x + 2 * {} - 2", "return x / 0", "return 0"]


def replies_to(kind, requests):
    """Each request is a prompt and a seed."""
    where = {"kind": kind, "pid": os.getpid(), "node": socket.gethostname()}
    where["gpus"] = {name: v for name, v in os.environ.items() if name.endswith("_VISIBLE_DEVICES")}
    with open(FOLDER / "asked.log", "a") as log:
        log.write("".join(json.dumps({"seed": seed, **where}) + "\n" for _, seed in requests))
    while (FOLDER / f"hung-{os.getpid()}").exists():
        time.sleep(1)
    if (FOLDER / f"broken-{os.getpid()}").exists():
        raise RuntimeError("the GPU has fallen off the bus")
    with suppress(OSError, ValueError):
        time.sleep(float((FOLDER / "pace").read_text()))
    return [_reply(*request) for request in requests]


def _reply(prompt, seed):
    factor = re.search(r"Multiply by (\d+)", prompt)[1]
    if prompt.startswith("Write tests"):
        return f"assert f(1) == {factor}"
    if "Program A" in prompt:
        return "Answer: A"
    choices = random.Random(seed)
    ending = "while x > 2: pass" if seed % 301 == 0 else choices.choice(ENDINGS).format(factor)
    nap = re.search(r"Nap for ([\d.]+) s", prompt)
    first = f"import time; time.sleep({nap[1] if nap else 0} * (x > 2))"
    return f"```python\ndef f(x):\n {first}  # {seed if seed % 5 else 0}\n {ending}\n```"


def generate(requests):
    return replies_to("engine", [(request.prompt, request.seed) for request in requests])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/health":
            return self._send(503 if (FOLDER / "warming-up").exists() else 200, {})
        entry = {"id": "m", "owned_by": os.getenv("OWNED_BY")}
        return self._send(200 if self._has_key() else 401, {"data": [entry]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self._has_key():
            return self._send(401, {})
        try:
            [text] = replies_to("server", [(body["messages"][-1]["content"], body["seed"])])
        except RuntimeError as error:
            return self._send(500, {"error": {"message": str(error)}})
        choice = {"message": {"content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 5}
        return self._send(200, {"choices": [choice], "usage": usage})

    def log_message(self, *_):
        pass

    def _has_key(self):
        key = os.getenv("VLLM_API_KEY")
        return not key or self.headers["Authorization"] == f"Bearer {key}"

    def _send(self, status, answer):
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", len(data := json.dumps(answer).encode()))
            self.end_headers()
            self.wfile.write(data)


def serve(place, host="127.0.0.1"):
    for doom in FOLDER.glob("doomed-*"):
        doom.unlink()
        sys.exit("out of memory")
    socketserver.TCPServer.request_queue_size = 256
    if place.isdigit():
        server = socketserver.ThreadingTCPServer((host, int(place)), Handler)
    else:
        server = socketserver.ThreadingUnixStreamServer(place, Handler)
    server.serve_forever()


if __name__ == "__main__":
    serve(*sys.argv[1:])
