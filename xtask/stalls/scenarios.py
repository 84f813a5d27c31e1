"""The stalls. Each function sets a rig up, and returns it with the action that stalls it."""

import ctypes
import os
import signal
import socket
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import rigs
from clients import Connection, Postgres
from lab import Lab, free_port, retry
from rigs import Rig

Planted = tuple[Rig, Callable[[], object]]


@dataclass
class Scenario:
    name: str
    """Regular expressions, all of which a right sentence matches."""
    cause: tuple[str, ...]
    prepare: Callable[[Lab], Planted]


SCENARIOS: list[Scenario] = []


def stall(*cause: str) -> Callable[[Callable[[Lab], Planted]], None]:
    def register(prepare: Callable[[Lab], Planted]) -> None:
        SCENARIOS.append(Scenario(prepare.__name__.replace("_", "-"), cause, prepare))

    return register


def asks(rig: Rig, *requests: str) -> Planted:
    return rig, lambda: rig.queued.extend(requests)


def briefly(begin: Callable[[], object], end: Callable[[], object]) -> Callable[[], None]:
    def plant() -> None:
        begin()
        time.sleep(0.25)
        end()

    return plant


def holder(rig: Rig, script: str, request: str) -> Planted:
    """Starts `script`, which prints once it holds something, and then has the client ask."""

    def plant() -> None:
        process = rig.lab.start("sh", "-c", script, piped=True)
        assert process.stdout
        process.stdout.read(1)
        rig.queued.append(request)

    return rig, plant


def uncached_file(lab: Lab, megabytes: int) -> None:
    lab.shell(f"dd if=/dev/urandom of=cold.bin bs=1M count={megabytes} oflag=direct")


def throttled(rig: Rig, file: str, quota: str) -> Planted:
    (rig.lab.cgroup("cpu", file, rig.pid) / file).write_text(quota)
    return asks(rig, "EVAL 'for i = 1, 8000000 do end return 1' 0")


@stall("throttled", "ringscope-stalls-", "quota")
def cpu_quota_v1(lab: Lab) -> Planted:
    return throttled(rigs.redis(lab), "cpu.cfs_quota_us", "10000")


@stall("throttled", "ringscope-stalls-", "quota")
def cpu_quota_v2(lab: Lab) -> Planted:
    return throttled(rigs.redis(lab), "cpu.max", "10000 100000")


@stall("throttled", "ringscope-stalls-", "quota")
def moved_under_a_quota(lab: Lab) -> Planted:
    rig = rigs.redis(lab)
    group = lab.cgroup("cpu", "cpu.cfs_quota_us", lab.start("sleep", "60").pid)
    (group / "cpu.cfs_quota_us").write_text("10000")

    def plant() -> None:
        (group / "cgroup.procs").write_text(str(rig.pid))
        rig.queued.append("EVAL 'for i = 1, 8000000 do end return 1' 0")

    return rig, plant


@stall("freezer")
def freezer_v1(lab: Lab) -> Planted:
    rig = rigs.redis(lab)
    state = lab.cgroup("freezer", "freezer.state", rig.pid) / "freezer.state"
    return rig, briefly(lambda: state.write_text("FROZEN"), lambda: state.write_text("THAWED"))


@stall("freezer")
def freezer_v2(lab: Lab) -> Planted:
    rig = rigs.python(lab)
    state = lab.cgroup("unified", "cgroup.freeze", rig.pid) / "cgroup.freeze"
    return rig, briefly(lambda: state.write_text("1"), lambda: state.write_text("0"))


@stall("SIGSTOP", "bash")
def sigstop(lab: Lab) -> Planted:
    rig = rigs.redis(lab)
    script = f"kill -STOP {rig.pid}; sleep 0.25; kill -CONT {rig.pid}; sleep 0.1; :"
    return rig, lambda: lab.run("bash", "-c", script)


@stall("debugger", "gdb")
def debugger(lab: Lab) -> Planted:
    rig = rigs.redis(lab)
    return rig, lambda: lab.run("gdb", "-batch", "-readnever", "-p", str(rig.pid))


@stall("major page fault", "cold.bin")
def major_faults(lab: Lab) -> Planted:
    uncached_file(lab, 32)
    return asks(rigs.python(lab), "fault cold.bin")


@stall("page faults", "first touch")
def first_touch(lab: Lab) -> Planted:
    return asks(rigs.python(lab), "allocate")


@stall("fsync", "dirty.bin")
def fsync(lab: Lab) -> Planted:
    rig = rigs.python(lab)
    lab.shell("dd if=/dev/zero of=dirty.bin bs=1M count=200")
    return asks(rig, "sync dirty.bin")


@stall("I/O", "cold.bin")
def cold_read(lab: Lab) -> Planted:
    uncached_file(lab, 16)
    slow = "dd if=cold.bin of=/dev/null bs=8k iflag=direct"
    return asks(rigs.shell(lab, "dd if=/dev/null"), slow)


@stall("lock", "timer")
def python_lock(lab: Lab) -> Planted:
    return asks(rigs.python(lab), "hold")


@stall("lock", "reporter", "timer")
def java_monitor(lab: Lab) -> Planted:
    return asks(rigs.java(lab), "hold")


@stall("file lock", "orders.lock", "flock")
def flock(lab: Lab) -> Planted:
    return holder(
        rigs.python(lab), "flock orders.lock sh -c 'echo; sleep 0.3'", "flock orders.lock"
    )


@stall("file lock", "shop.db", "sqlite3")
def record_lock(lab: Lab) -> Planted:
    script = "sqlite3 shop.db 'begin exclusive; create table t (a)' '.shell echo; sleep 0.3' commit"
    return holder(rigs.python(lab), script, "lockf shop.db")


@stall("lock", "shop.db")
def sqlite_busy(lab: Lab) -> Planted:
    script = "sqlite3 -cmd '.timeout 9000' shop.db 'begin exclusive' '.shell sleep 0.3' commit"
    return rigs.sqlite(lab), lambda: lab.shell(script)


@stall("full pipe", "cat|sh")
def full_pipe(lab: Lab) -> Planted:
    lab.shell("mkfifo log.pipe")
    script = "exec 3<>log.pipe; echo; sleep 0.3; exec cat <&3 >/dev/null"
    return holder(rigs.python(lab), script, "log log.pipe")


@stall("full socket", "127.0.0.1")
def full_socket(lab: Lab) -> Planted:
    port = free_port()
    sink = (
        f"import socket, time; listener = socket.create_server(('127.0.0.1', {port}))\n"
        "print(flush=True); peer = listener.accept()[0]; time.sleep(0.3)\n"
        "while peer.recv(1 << 20): pass"
    )
    return holder(rigs.python(lab), f'exec /usr/bin/python3 -c "{sink}"', f"send {port}")


@stall("nginx", "reply", "node|MainThread", "timer")
def slow_upstream(lab: Lab) -> Planted:
    port = free_port()
    answer = "(q, r) => q.url == '/api' ? r.end('a') : setTimeout(() => r.end('a'), 250)"
    lab.start("node", "-e", f"require('http').createServer({answer}).listen({port}, '127.0.0.1')")
    retry(lambda: Connection(port).http("/api"))
    rig = rigs.nginx(lab, port)
    rig.usual = "/api"
    page = f"http://127.0.0.1:{rig.address}/"
    lab.start("curl", "-s", "--rate", "50/s", f"{page}?[1-1000]")
    return asks(rig, "/api/report")


@stall("connect", "127.0.0.1", "SYN|accept queue")
def full_accept_queue(lab: Lab) -> Planted:
    listener = lab.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
    port, rig = listener.getsockname()[1], rigs.python(lab)
    lab.enter_context(socket.create_connection(("127.0.0.1", port)))
    return rig, briefly(lambda: rig.queued.append(f"connect {port}"), listener.accept)


@stall("retransmission", "127.0.0.1")
def lost_packet(lab: Lab) -> Planted:
    rig = rigs.redis(lab)
    client = Connection(rig.address)
    rig.ask = client.line
    # A socket filter of one instruction, which drops every packet.
    drop = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
    attach, detach = 26, 27

    def plant() -> None:
        program = struct.pack("HP", 1, ctypes.addressof(drop))
        client.socket.setsockopt(socket.SOL_SOCKET, attach, program)
        time.sleep(0.1)
        client.socket.setsockopt(socket.SOL_SOCKET, detach, 0)

    return rig, plant


@stall("mmap lock", "python3")
def mmap_lock(lab: Lab) -> Planted:
    return asks(rigs.python(lab), "populate")


@stall("Nagle|delayed ACK")
def nagle(lab: Lab) -> Planted:
    rig = rigs.redis(lab)
    client = Connection(rig.address)

    def ask(request: str) -> None:
        *first, last = request.split("|")
        for part in first:
            client.socket.sendall(part.encode())
        client.line(last)

    rig.ask = ask
    return asks(rig, "INCR| visits")


@stall("timed out", "UDP 127.0.0.1")
def udp_timeout(lab: Lab) -> Planted:
    deaf = lab.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    deaf.bind(("127.0.0.1", 0))
    return asks(rigs.python(lab), f"resolve {deaf.getsockname()[1]}")


@stall("child", "sleep")
def child_through_shells(lab: Lab) -> Planted:
    return asks(rigs.python(lab), "run bash -c 'sleep 0.25; :'; :")


@stall("git", "sleep")
def git_hook(lab: Lab) -> Planted:
    hook = "printf '#!/bin/sh\\nsleep 0.3\\n' > hooks/pre-commit; chmod +x hooks/pre-commit"
    lab.shell(f"git init -q; mkdir hooks; {hook}")
    git = "git -c user.name=A -c user.email=a@example.org"
    commit = "commit --allow-empty -qm x"
    return asks(rigs.shell(lab, f"{git} {commit}"), f"{git} -c core.hooksPath=hooks {commit}")


@stall("make", "xz")
def make_recipe(lab: Lab) -> Planted:
    (lab.dir / "Makefile").write_text("quick:\n\t@true\nslow:\n\txz -9e -c data >/dev/null\n")
    (lab.dir / "data").write_bytes(os.urandom(1 << 20))
    return asks(rigs.shell(lab, "make quick"), "make slow")


@stall("fork")
def fork(lab: Lab) -> Planted:
    rig = rigs.redis(lab)
    rig.ask("DEBUG POPULATE 500000 key 3500")
    return asks(rig, "BGSAVE")


@stall("redis-server", "running", "(?i)lua|eval")
def busy_script(lab: Lab) -> Planted:
    return asks(rigs.redis(lab), "EVAL 'for i = 1, 40000000 do end return 1' 0")


@stall("redis-server", "timer", "debugCommand")
def short_sleep(lab: Lab) -> Planted:
    return asks(rigs.redis(lab), "DEBUG SLEEP 0.02")


@stall("redis-server", "running", "(?i)keys")
def another_clients_command(lab: Lab) -> Planted:
    rig = rigs.redis(lab)
    rig.ask("DEBUG POPULATE 1500000")
    return rig, lambda: lab.run("redis-cli", "-p", str(rig.address), "KEYS", "none*")


@stall("nginx", "running", "deflate|gzip")
def compression(lab: Lab) -> Planted:
    lab.shell("seq 1000000 > big.txt")
    rig = rigs.nginx(lab)
    request = b"GET /zipped/big.txt HTTP/1.1\r\nHost: a\r\nAccept-Encoding: gzip\r\n\r\n"
    other = Connection(rig.address)
    return rig, lambda: other.socket.sendall(request)


@stall("GIL held by python3")
def gil(lab: Lab) -> Planted:
    return asks(rigs.python(lab), "crunch")


@stall("safepoint|garbage collection")
def jvm_collection(lab: Lab) -> Planted:
    return asks(rigs.java(lab), "collect")


@stall("garbage collection")
def go_collection(lab: Lab) -> Planted:
    return asks(rigs.go(lab), "collect")


@stall("shop", "running", "sha512|checksum")
def go_handler(lab: Lab) -> Planted:
    return asks(rigs.go(lab), "hash")


@stall("running", "(?i)pbkdf2|sha512")
def blocked_event_loop(lab: Lab) -> Planted:
    return asks(rigs.node(lab), "hash")


@stall("sleep")
def synchronous_child(lab: Lab) -> Planted:
    return asks(rigs.node(lab), "run")


def psql(rig: Rig, *commands: str) -> Callable[[], None]:
    address = str(rig.address)
    host, port = ("127.0.0.1", address) if address.isdigit() else address.split("/.s.PGSQL.")
    arguments = [word for command in commands for word in ("-c", command)]
    return lambda: rig.lab.run("psql", "-h", host, "-p", port, "-U", "postgres", *arguments)


@stall("lock", "psql", "sleep")
def row_lock(lab: Lab) -> Planted:
    rig = rigs.postgres(lab)
    return rig, psql(rig, "begin", rig.usual, "\\! sleep 0.25", "commit")


@stall("lock", "postgres", "pg_sleep")
def table_lock(lab: Lab) -> Planted:
    rig = rigs.postgres(lab, tcp=True)
    other = Postgres(rig.address)
    return rig, lambda: other.query("begin; lock table stock; select pg_sleep(0.25); commit")


@stall("lock", "postgres", "pg_sleep")
def queue_behind_ddl(lab: Lab) -> Planted:
    rig = rigs.postgres(lab)
    reader, migration = (
        psql(rig, "begin", "table stock", "select pg_sleep(0.5)"),
        psql(rig, "alter table stock add note text"),
    )

    def plant() -> None:
        first = threading.Thread(target=reader)
        first.start()
        time.sleep(0.2)
        migration()
        first.join()

    return rig, plant


@stall("waiting for its client", "timer")
def slow_client(lab: Lab) -> Planted:
    port = free_port()
    serve = f"import http.server as h; h.HTTPServer(('127.0.0.1', {port}), h.SimpleHTTPRequestHandler).serve_forever()"
    server = lab.start("/usr/bin/python3", "-c", serve)
    retry(lambda: Connection(port).http("/"))
    slow = f"exec 3<>/dev/tcp/127.0.0.1/{port}; sleep 0.3; printf 'GET /\\r\\n\\r\\n' >&3"
    rig = Rig(lab, server.pid, port, lambda path: Connection(port).http(path), "/")
    return rig, lambda: lab.run("bash", "-c", slow)


@stall("postgres", "running")
def slow_query(lab: Lab) -> Planted:
    return asks(rigs.postgres(lab), "select count(*) from (select generate_series(1, 5000000)) a")


@stall("(preempted by|queued behind) .*sha256sum")
def noisy_neighbour(lab: Lab) -> Planted:
    rig = rigs.redis(lab)
    cpu = max(os.sched_getaffinity(0))
    os.sched_setaffinity(rig.pid, {cpu})
    hog = f"timeout -s {signal.SIGKILL.value} 0.25 chrt -f 1 taskset -c {cpu} sha256sum /dev/zero"
    return rig, lambda: lab.shell(f"chrt -f 2 {hog} || :")
