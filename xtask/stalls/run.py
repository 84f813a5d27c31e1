"""Plants stalls in real programs, and scores `report late` against the client's own clock.

Usage: run.py RINGSCOPE [NAME...], where a NAME may also be `quick` or `quiet`.
"""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import rigs
from lab import Lab, UnavailableError
from rigs import Rig
from scenarios import SCENARIOS, Scenario

Incident = dict[str, Any]
Span = tuple[int, int]

QUICK = [
    "cpu-quota-v1",
    "sigstop",
    "flock",
    "full-pipe",
    "busy-script",
    "row-lock",
    "child-through-shells",
    "slow-upstream",
]
QUIET_RIGS: list[Callable[[Lab], Rig]] = [
    rigs.redis,
    rigs.postgres,
    rigs.nginx,
    rigs.python,
    rigs.node,
    rigs.go,
    rigs.java,
]
RECORDING = "stall.rscope"


def keep_asking(rig: Rig, until: Callable[[], bool], requests: list[Span]) -> None:
    while not until():
        time.sleep(random.expovariate(1 / 0.004))
        start = time.monotonic_ns()
        rig.request()
        requests.append((start, time.monotonic_ns()))


def after(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() > end


def record(
    rig: Rig, name: str, middle: Callable[[list[Span]], None]
) -> tuple[list[Span], list[Incident]]:
    """The client's requests, and the recorded program's incidents, both on the monotonic clock."""
    lab, ringscope = rig.lab, sys.argv[1]
    path = lab.dir / RECORDING
    keep_asking(rig, after(0.2), [])
    recorder = lab.start(ringscope, "record", "-p", str(rig.pid), "-o", path)
    while not (path.exists() and path.stat().st_size) and recorder.poll() is None:
        time.sleep(0.05)
    requests: list[Span] = []
    keep_asking(rig, after(1), requests)
    middle(requests)
    keep_asking(rig, after(0.5), requests)
    recorder.send_signal(signal.SIGINT)
    recorder.wait(timeout=60)
    if keep := os.environ.get("RINGSCOPE_STALLS_KEEP"):
        shutil.copy(path, f"{keep}/{name}.rscope")

    def read(*arguments: str) -> bytes:
        return subprocess.run(
            [ringscope, *arguments, "--json"], capture_output=True, check=True
        ).stdout

    first = json.loads(read("stream", "-l", str(path)).partition(b"\n")[0])
    incidents = json.loads(read("report", "late", str(path)))["incidents"]
    for incident in incidents:
        start = first["clock_ns"] - first["time_ns"] + incident["start_ns"]
        incident["span"] = (start, start + incident["duration_ns"])
    return requests, [incident for incident in incidents if incident["target"]]


def shared_ns(a: Span, b: Span) -> int:
    return max(0, min(a[1], b[1]) - max(a[0], b[0]))


def length_ns(span: Span) -> int:
    return span[1] - span[0]


def finds(scenario: Scenario, lab: Lab) -> tuple[bool, str]:
    rig, plant = scenario.prepare(lab)
    stalled: list[Span] = []

    def middle(requests: list[Span]) -> None:
        planter = threading.Thread(target=plant)
        planter.start()
        keep_asking(rig, lambda: not planter.is_alive() and not rig.queued, stalled)
        keep_asking(rig, after(0.3), stalled)

    incidents = record(rig, scenario.name, middle)[1]
    worst = max(stalled, key=length_ns)
    covering = [it for it in incidents[:3] if shared_ns(it["span"], worst) > length_ns(worst) / 2]
    right = [it for it in covering if all(re.search(word, it["text"]) for word in scenario.cause)]
    told = (right or covering or [{"text": "none of the first three incidents covers it"}])[0]
    return bool(right), f"the client waited {length_ns(worst) / 1e6:.0f} ms; {told['text']}"


def stays_quiet(number: int, lab: Lab) -> tuple[bool, str]:
    """Half of the runs have an idle spell, and the others a busy machine."""
    rig = QUIET_RIGS[number % len(QUIET_RIGS)](lab)
    is_busy = number >= len(QUIET_RIGS)
    for _ in range(len(os.sched_getaffinity(0)) if is_busy else 0):
        lab.start("timeout", "60", "sha256sum", "/dev/zero")

    def middle(requests: list[Span]) -> None:
        time.sleep(0 if is_busy else 1.3)
        keep_asking(rig, after(1), requests)

    requests, incidents = record(rig, f"quiet-{number + 1}", middle)

    def is_confirmed(incident: Incident) -> bool:
        waited_ns = max(shared_ns(incident["span"], request) for request in requests)
        return bool(waited_ns > incident["duration_ns"] / 2)

    false = [incident["text"] for incident in incidents if not is_confirmed(incident)]
    return not false, f"{len(incidents)} incidents, {len(false)} unconfirmed. {' '.join(false[:3])}"


def attempt(name: str, check: Callable[[Lab], tuple[bool, str]]) -> bool | None:
    try:
        with Lab() as lab:
            passed, text = check(lab)
    except UnavailableError as error:
        print(f"skipped {name}: {error}", flush=True)
        return None
    print(f"{'ok    ' if passed else 'FAILED'}  {name}: {text}", flush=True)
    return passed


def main() -> int:
    # A shell starts its background jobs with this ignored, which the recorder would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    names = [name for word in sys.argv[2:] for name in (QUICK if word == "quick" else [word])]
    if unknown := set(names) - {scenario.name for scenario in SCENARIOS} - {"quiet"}:
        sys.exit(f"there is no {unknown.pop()}; choose from {[it.name for it in SCENARIOS]}")
    chosen = [scenario for scenario in SCENARIOS if scenario.name in names or not names]
    found = [attempt(it.name, partial(finds, it)) for it in chosen]
    numbers = range(2 * len(QUIET_RIGS) if "quiet" in names or not names else 0)
    quiet = [attempt(f"quiet-{number + 1}", partial(stays_quiet, number)) for number in numbers]
    results = found + quiet
    passed, failed, skipped = (results.count(it) for it in (True, False, None))
    print(f"stalls: {passed} passed, {failed} failed, {skipped} skipped")
    return int(found.count(False) * 20 > len(found) or False in quiet)


if __name__ == "__main__":
    sys.exit(main())
