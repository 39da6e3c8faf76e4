"""Runs each contestant in a process of its own, for its time and its peak memory."""

import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import NamedTuple

FRCNN = str(Path(sys.executable).with_name("frcnn"))
# The peers, and earlier releases, use ONNX Runtime too.
_ENVIRONMENT = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}


class Result(NamedTuple):
    seconds: float
    megabytes: float

    def each(self, count: int) -> "Result":
        return self._replace(seconds=self.seconds / count)


def _await_content(file: Path, process: subprocess.Popen[bytes]) -> None:
    while not (file.exists() and file.stat().st_size):
        if process.poll() is not None:
            raise RuntimeError(f"{process.args!r} ended without writing {file}")
        time.sleep(0.005)


def _wait(process: subprocess.Popen[bytes], started: float) -> Result:
    _, process.returncode, usage = os.wait4(process.pid, 0)
    return Result(time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def _run(command: list[object], until: Path | None = None) -> tuple[Result, str]:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, env=_ENVIRONMENT)
        if until:
            _await_content(until, process)
            process.kill()
        result = _wait(process, started)
        output.seek(0)
        errors.seek(0)
        if process.returncode and not until:
            raise RuntimeError(f"{command} failed:\n{errors.read()}")
        return result, output.read()


def in_turns(*contestants: Callable[[], Result], turns: int) -> list[Result]:
    """Each one's best time and highest peak. A shared machine's speed drifts, so they take turns."""
    rounds = [[contestant() for contestant in contestants] for _ in range(turns)]
    return [
        Result(min(run.seconds for run in runs), max(run.megabytes for run in runs))
        for runs in zip(*rounds, strict=True)
    ]


def cli(*arguments: object, until: Path | None = None, program: str = FRCNN) -> Result:
    """The whole process, start-up included; or up to the moment when the file `until` has content."""
    return _run([program, *arguments], until)[0]


def interrupted(*arguments: object, until: Path) -> Result:
    """The time that a command takes to end after Ctrl-C, which comes as soon as the file `until` has content."""
    # A shell's background jobs start with SIGINT ignored.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = subprocess.Popen([FRCNN, *map(str, arguments)], stderr=subprocess.DEVNULL, preexec_fn=heed_ctrl_c)
    _await_content(until, process)
    process.send_signal(signal.SIGINT)
    return _wait(process, time.perf_counter())


def call(function: str, *arguments: object) -> Result:
    """Runs `module.function` of this package. The time is what it returns, which leaves its start-up out."""
    module, name = function.split(".")
    code = f"import sys; from benchmarks.{module} import {name}; print({name}(*sys.argv[1:]) or 0)"
    result, printed = _run([sys.executable, "-c", code, *arguments])
    return result._replace(seconds=float(printed.split()[-1]))


def describe_machine() -> str:
    """With the vector instructions that decide the speed of int8 networks, where the system lists them."""
    facts = Path("/proc/cpuinfo").read_text() if os.path.exists("/proc/cpuinfo") else ""
    name = re.search(r"model name\s*: (.*)", facts)
    vectors: list[str] = [
        flag for flag in ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "amx_int8", "asimddp") if flag in facts.split()
    ]
    if "avx2" in vectors and not any("vnni" in flag for flag in vectors):
        vectors.append("no VNNI")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    providers = packages_distributions()
    packages = [
        f"{package} {version(package)}" for module in ("onnxruntime", "cv2") for package in {*providers[module]}
    ]
    return (
        f"{cores} cores of {name[1] if name else platform.processor()} ({', '.join([platform.machine(), *vectors])}); "
        f"Python {platform.python_version()}, {', '.join(packages)}"
    )


def _time(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.995 else f"{1000 * seconds:.3g} ms"


HEADING = "| work | ours | peak MB | peer | its time | its MB | ratio | target |\n" + "|---" * 8 + "|"


def report(work: str, ours: Result, target: str, peer: str = "", theirs: Result | None = None) -> None:
    other = (
        [_time(theirs.seconds), f"{theirs.megabytes:,.0f}", f"{theirs.seconds / ours.seconds:.3g}x"]
        if theirs
        else [""] * 3
    )
    print("|", " | ".join([work, _time(ours.seconds), f"{ours.megabytes:,.0f}", peer, *other, target]), "|", flush=True)
