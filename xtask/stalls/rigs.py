"""Running programs, each with the request that a client makes of it all the time."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from clients import Connection, Postgres, converse
from lab import NOBODY, Lab, free_port, retry

APPS = Path(__file__).parent / "apps"


@dataclass
class Rig:
    lab: Lab
    pid: int
    address: int | str
    ask: Callable[[str], object]
    usual: str
    """Requests that the client makes next, in place of the usual one."""
    queued: list[str] = field(default_factory=list)

    def request(self) -> None:
        self.ask(self.queued.pop(0) if self.queued else self.usual)


def serve(lab: Lab, port: int, usual: str, *argv: str | Path) -> Rig:
    server = lab.start(*argv)
    retry(lambda: Connection(port).line(usual))
    return Rig(lab, server.pid, port, Connection(port).line, usual)


def redis(lab: Lab, *settings: str) -> Rig:
    port = free_port()
    fixed = f"--bind 127.0.0.1 --port {port} --enable-debug-command yes".split()
    return serve(lab, port, "INCR visits", "redis-server", *fixed, "--save", "", *settings)


def postgres(lab: Lab, *, tcp: bool = False) -> Rig:
    programs, port = max(Path("/usr/lib/postgresql").glob("*/bin")), free_port()
    create = ["--no-sync", "-A", "trust", "-U", "postgres", "-D", "database"]
    lab.run(programs / "initdb", *create, user=NOBODY)
    settings = f"-D database -h 127.0.0.1 -p {port} -k {lab.dir} -c synchronous_commit=off"
    server = lab.start(programs / "postgres", *settings.split(), user=NOBODY)
    address = port if tcp else f"{lab.dir}/.s.PGSQL.{port}"
    retry(lambda: Postgres(address).query("create table stock as select 1 as id, 0 as sold"))
    usual = "update stock set sold = sold + 1 where id = 1"
    return Rig(lab, server.pid, address, Postgres(address).query, usual)


def nginx(lab: Lab, upstream: int = 9) -> Rig:
    port = free_port()
    (lab.dir / "index.html").write_text("A page.\n")
    (lab.dir / "nginx.conf").write_text(f"""
        daemon off; user root; pid nginx.pid; error_log stderr; events {{}}
        http {{ access_log off; keepalive_requests 1000000; server {{
            listen 127.0.0.1:{port}; root .;
            location /api {{ proxy_http_version 1.1; proxy_pass http://127.0.0.1:{upstream}; }}
            location /zipped/ {{
                alias ./; gzip on; gzip_comp_level 9; gzip_types *; output_buffers 1 64m;
            }}
        }} }}""")
    server = lab.start("nginx", "-p", lab.dir, "-c", "nginx.conf")
    retry(lambda: Connection(port).http("/"))
    return Rig(lab, server.pid, port, Connection(port).http, "/index.html")


def python(lab: Lab) -> Rig:
    port = free_port()
    return serve(lab, port, "ping", "/usr/bin/python3", APPS / "server.py", str(port))


def node(lab: Lab) -> Rig:
    port = free_port()
    return serve(lab, port, "ping", "node", APPS / "server.js", str(port))


def java(lab: Lab) -> Rig:
    port = free_port()
    lab.run("javac", "-d", ".", APPS / "Server.java")
    return serve(lab, port, "ping", "java", "-XX:+UseSerialGC", "-Xmx1g", "Server", str(port))


def go(lab: Lab) -> Rig:
    port = free_port()
    lab.run("go", "build", "-o", "shop", APPS / "server.go")
    return serve(lab, port, "ping", "./shop", str(port))


def interpreter(lab: Lab, usual: str, *argv: str) -> Rig:
    """A program that takes its commands from a pipe, and prints a line for each."""
    process: subprocess.Popen[bytes] = lab.start(*argv, piped=True)
    return Rig(lab, process.pid, "", lambda line: converse(process, line), usual)


def sqlite(lab: Lab) -> Rig:
    lab.run("sqlite3", "shop.db", "create table sales (item)")
    settings = ["-cmd", ".timeout 10000", "-cmd", "pragma synchronous = off"]
    usual = "insert into sales values (1) returning 1;"
    return interpreter(lab, usual, "sqlite3", *settings, "shop.db")


def shell(lab: Lab, usual: str) -> Rig:
    rig = interpreter(lab, usual, "bash")
    ask = rig.ask
    rig.ask = lambda line: ask(f"{{ {line}; }} >/dev/null; echo")
    return rig
