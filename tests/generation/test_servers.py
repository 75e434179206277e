"""A replica on its node, without Ray: real processes, around a STAND-IN model."""

import errno
import os
import signal
import socket
import stat
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
import pytest
from asking import access
from helpers import SUPPORT, is_alive, wait_until
from model_faults import SERVE, add_model, asked_in

from ksweep import InputError, Request
from ksweep.generation.replica import Launch, RunningReplica
from ksweep.generation.servers import ports
from ksweep.generation.servers.starting import on_loopback
from ksweep.generation.sources import root_of, sources_of

REQUEST = Request(
    task_id="t",
    arm="a",
    draw=0,
    attempt=0,
    seed=1,
    system=None,
    prompt="Multiply by 3.",
    temperature=0,
    top_p=1,
    max_tokens=7,
    stop=(),
    extra_body={},
)


@contextmanager
def serving(folder, command, **settings):
    add_model(folder)
    launch = Launch(access(serve=(command,), folder=folder, **settings), command)
    with closing(RunningReplica(launch, {**os.environ, "RAY_AUTH_TOKEN": "t"}, "/tmp")) as replica:
        yield replica


def report_with(replica, field):
    return wait_until(lambda: getattr(report := replica.exchange([], 0.05), field) and report)


def working_server(replica, folder):
    report_with(replica, "is_ready")
    [(_, reply)] = (
        replica.exchange([(0, REQUEST)], 0).outcomes or report_with(replica, "outcomes").outcomes
    )
    assert "def f" in reply.text
    return psutil.Process(asked_in(folder)[0]["pid"])


def test_a_server_on_a_port_wants_a_key_that_is_not_in_its_command(tmp_path):
    with serving(tmp_path, f"{SERVE} {{port}}") as replica:
        server = working_server(replica, tmp_path)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with pytest.raises(urllib.error.HTTPError, match="401"):
            opener.open(f"http://127.0.0.1:{server.cmdline()[-1]}/v1/models")
        variables = server.environ()
        assert variables["VLLM_API_KEY"] not in " ".join(server.parent().cmdline())
        assert "RAY_AUTH_TOKEN" not in variables
    assert not is_alive(server)


def test_a_server_on_a_socket_is_in_a_folder_that_only_we_can_enter(tmp_path):
    with serving(tmp_path, f"{SERVE} {{socket}}") as replica:
        server = working_server(replica, tmp_path)
        folder = os.path.dirname(server.cmdline()[-1])
        assert (stat.S_IMODE(os.stat(folder).st_mode), server.net_connections()) == (0o700, [])
    assert not os.path.exists(folder)


KEYLESS = f"unset VLLM_API_KEY; {SERVE} {{port}}"


def port_of(server):
    [port] = {each.laddr.port for each in server.net_connections() if each.status == "LISTEN"}
    return port


@pytest.mark.parametrize(
    "command",
    [
        KEYLESS,
        f"export OWNED_BY=vllm; {SERVE} {{port}}",
        f"sh -c 'sleep 600; :' $KSWEEP_SERVER_KEY & {SERVE} {{port}}",
    ],
    ids=["ignores its key", "vLLM", "shows its key"],
)
def test_a_server_that_its_key_does_not_protect_answers_only_us(tmp_path, command):
    with serving(tmp_path, command) as replica:
        address = "127.0.0.1", port_of(working_server(replica, tmp_path))
        for source in ("127.0.0.1", "127.9.9.9"):
            with pytest.raises(TimeoutError):
                socket.create_connection(address, 0.3, (source, 0))


@pytest.mark.parametrize(("host", "peer"), [("::1", "::1"), ("::ffff:127.0.0.1", "127.0.0.1")])
def test_an_ipv6_port_is_locked_too(host, peer):
    with socket.socket(socket.AF_INET6) as listener:
        try:
            listener.bind((host, 0))
        except OSError:
            pytest.skip("this machine has no IPv6")
        listener.listen()
        address = peer, listener.getsockname()[1]
        socket.create_connection(address, 5).close()
        ports.lock(address[1], b"secret", [os.getpid()])
        with pytest.raises(TimeoutError):
            socket.create_connection(address, 0.3)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_the_lock_waits_for_a_warm_up_and_ends_only_other_users_connections(tmp_path):
    (tmp_path / "warming-up").touch()
    with serving(tmp_path, f"echo $$ > pid; {KEYLESS}") as replica:
        pid = wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        server = psutil.Process(int(pid))
        wait_until(lambda: any(each.status == "LISTEN" for each in server.net_connections()))
        with socket.socket() as ours, socket.socket() as theirs:
            os.fchown(theirs.fileno(), 65534, -1)
            for each in (ours, theirs):
                each.settimeout(30)
                each.connect(("127.0.0.1", port_of(server)))
            assert not replica.exchange([], 1).is_ready
            (tmp_path / "warming-up").unlink()
            working_server(replica, tmp_path)
            ours.sendall(b"GET /v1/models HTTP/1.0\r\n\r\n")
            assert (ours.recv(12), theirs.recv(12)) == (b"HTTP/1.0 200", b"")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_the_lock_ends_another_users_connection_that_was_not_yet_accepted(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket() as theirs:
        os.fchown(theirs.fileno(), 65534, -1)
        theirs.settimeout(30)
        theirs.connect(address := listener.getsockname())
        with monkeypatch.context() as briefly, pytest.raises(OSError, match="cannot be closed"):
            briefly.setattr(ports, "_ACCEPT_SECONDS", 0.05)
            ports.lock(address[1], b"secret", [os.getpid()])
        with ThreadPoolExecutor() as server:
            accepted = server.submit(lambda: time.sleep(0.2) or listener.accept()[0])
            ports.lock(address[1], b"secret", [os.getpid()])
        with accepted.result():
            assert theirs.recv(1) == b""


def test_a_port_that_another_process_holds_cannot_be_locked():
    with socket.create_server(("127.0.0.1", 0)) as held, pytest.raises(OSError, match="holds"):
        ports.lock(held.getsockname()[1], b"secret", [os.getppid()])


def test_an_open_server_that_cannot_be_locked_is_refused_unless_the_user_allows_it(
    tmp_path, monkeypatch
):
    def as_in_a_container(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(ports, "_copy_descriptor", as_in_a_container)
    with serving(tmp_path, KEYLESS) as replica:
        failure = report_with(replica, "failure").failure
    assert "cannot be locked (Operation not permitted)" in failure.problem
    assert "{socket}" in failure.fix and "open_port" in failure.fix
    with serving(tmp_path, KEYLESS, open_port=True) as replica:
        socket.create_connection(("127.0.0.1", port_of(working_server(replica, tmp_path)))).close()


@pytest.mark.parametrize(
    ("command", "is_changed"),
    [
        ("vllm serve m --port {port}", True),
        ("A=1 python -m vllm.entrypoints.openai.api_server --port={port} | tee log", True),
        ("vllm serve m --host ::1 --port {port}", False),
        ("docker run -p 127.0.0.1:{port}:{port} vllm/vllm-openai --port {port}", False),
    ],
)
def test_vllm_is_kept_on_loopback(command, is_changed):
    changed = command.replace("{port}", "{port} --host 127.0.0.1")
    assert on_loopback(command) == (changed if is_changed else command)


@pytest.mark.parametrize(
    ("number", "settings", "problem"),
    [
        (signal.SIGKILL, {}, "its server ended with status 137"),
        (signal.SIGSTOP, {"request_timeout": 1}, "it gave no reply for 1 s"),
        (signal.SIGSTOP, {"patience": 1}, "its server answered nothing for 1 s"),
    ],
)
def test_a_server_that_dies_or_hangs_is_ended_and_no_request_is_blamed(
    tmp_path, monkeypatch, number, settings, problem
):
    command = f"echo loading; echo $$ > pid; {SERVE} {{port}}"
    with serving(tmp_path, command, **settings) as replica:
        report_with(replica, "is_ready")
        monkeypatch.setattr("ksweep.generation.servers.preflight._SECONDS", 0.5)
        (server := psutil.Process(int((tmp_path / "pid").read_text()))).send_signal(number)
        reports = [replica.exchange([(0, REQUEST)], 0)]
        while not reports[-1].failure:
            reports.append(replica.exchange([], 0.05))
        assert (reports[-1].failure.problem, reports[-1].failure.log) == (problem, ["loading"])
        assert (any(each.outcomes or each.error for each in reports), is_alive(server)) == (0, 0)


OWNER = """
import os, sys
from asking import access
from ksweep.generation.replica import Launch, RunningReplica
folder, command = sys.argv[1], sys.argv[2] or None
model = {"serve": (command,)} if command else {"generator": "engine:generate"}
replica = RunningReplica(Launch(access(folder=folder, **model), command), {**os.environ}, folder)
os.read(0, 1)
"""
ENGINE = """
import os, time
if not os.fork():
    open(os.path.dirname(__file__) + "/pid", "w").write(str(os.getpid()))
    time.sleep(600)
generate = print
"""


@pytest.mark.parametrize(
    "command", ["setsid sh -c 'echo $$ > pid; exec sleep 600' & # {port}", ""], ids=["serve", "own"]
)
def test_nothing_that_a_replica_started_outlives_it(tmp_path, command):
    (tmp_path / "engine.py").write_text(ENGINE)
    words, variables = [sys.executable, "-c", OWNER, tmp_path, command], {**os.environ}
    variables["PYTHONPATH"] = os.pathsep.join([str(SUPPORT), *sys.path])
    with subprocess.Popen(words, stdin=subprocess.PIPE, env=variables) as owner:
        pid = wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        stray = psutil.Process(int(pid))
        [watchdog] = [child for child in psutil.Process(owner.pid).children() if child != stray]
        wait_until(watchdog.children)
        watchdog.kill()  # As Ray does when an actor exits.
        owner.kill()
        wait_until(lambda: not is_alive(stray) and not [*tmp_path.glob("ksweep-*")])


def test_a_generators_modules_are_copied_where_they_are_missing_or_differ(tmp_path):
    files = {
        "my_own.py": "import os, helper\nfrom tools.text import tidy",
        "helper.py": "import importlib; importlib.import_module('late')",
        **dict.fromkeys(["late.py", "tools/text.py", "private.py", "tools/weights.bin"], ""),
    }
    for name, text in files.items():
        (tmp_path / "lab" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "lab" / name).write_text(text)
    sources = sources_of(access(generator="my_own:generate", folder=tmp_path / "lab").model)
    assert {*sources.files} == {"my_own.py", "helper.py", "late.py", "tools/text.py"}
    assert sources.folder_here(tmp_path / "copy") == tmp_path / "lab"
    (tmp_path / "lab" / "helper.py").write_text("edited")
    assert (sources.folder_here(tmp_path / "copy") / "helper.py").read_text() == files["helper.py"]
    for installed in ("json:loads", "msgpack:packb"):
        assert sources_of(access(generator=installed, folder=tmp_path).model) is None


def test_a_generator_in_the_running_script_is_refused(tmp_path):
    with pytest.raises(InputError, match="Move the function to a module"):
        root_of(access(generator="__main__:generate", folder=tmp_path).model)
