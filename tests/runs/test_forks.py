"""Each case runs in a new interpreter, since pytest's has threads and is never copied."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from helpers import COMMAND, labelled_folder, proposal_line, write_lines

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux makes copies")

PRELUDE = """
import os
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import signal, threading, time
from frcnn_tools.runs.forks import forked_map

def mapped(function, workers):
    with forked_map(function, range(100), workers) as results:
        yield from results
"""


def printed(code):
    return subprocess.run([sys.executable, "-c", PRELUDE + code], capture_output=True, text=True, timeout=60)


def is_running(process):
    try:
        return ") Z " not in Path(f"/proc/{process}/stat").read_text()
    except OSError:
        return False


def test_copies_share_the_items_and_keep_their_order():
    done = printed("""
items, processes = zip(*mapped(lambda item: time.sleep(0.01) or (item, os.getpid()), 3))
print(items == tuple(range(100)), len(set(processes) - {os.getpid()}))
""")
    assert done.stdout == "True 3\n", done.stderr


def test_copies_work_before_a_result_is_asked_for():
    done = printed("""
reading, writing = os.pipe()
with forked_map(lambda item: item == 99 and os.write(writing, b"last"), range(100), 2):
    print(os.read(reading, 4).decode())
""")
    assert done.stdout == "last\n", done.stderr


def test_other_copies_take_the_share_of_one_that_is_held_up():
    done = printed("""
reading, writing = os.pipe()
print(len(list(mapped(lambda item: os.read(reading, 1) if item == 0 else item == 99 and os.write(writing, b"!"), 2))))
""")
    assert done.stdout == "100\n", done.stderr


def test_copies_do_not_run_far_ahead_of_a_slow_item():
    done = printed("""
def work(item):
    open(f"{item}.begun", "w").close()
    time.sleep(1 if item == 0 else 0.021)
    return len(os.listdir()) if item == 0 else bytes(1 << 20)

print(next(mapped(work, 2)))
""")
    assert int(done.stdout) < 6, done.stderr


def test_a_process_with_threads_is_not_copied():
    done = printed("""
threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
print(set(mapped(lambda item: os.getpid(), 2)) == {os.getpid()})
""")
    assert done.stdout == "True\n", done.stderr


def test_an_error_follows_the_results_before_it():
    done = printed("for result in mapped(lambda item: 1 // (41 - item), 2): print(result)")
    assert len(done.stdout.split()) == 41
    assert "ZeroDivisionError" in done.stderr and "in <lambda>" in done.stderr


def test_a_killed_copy_is_an_error():
    done = printed("list(mapped(lambda item: item == 41 and os.kill(os.getpid(), signal.SIGKILL), 2))")
    assert "FrcnnError: a worker was killed" in done.stderr


@pytest.mark.parametrize("ending", ["results.close(); print(flush=True); time.sleep(60)", "os._exit(0)"])
def test_busy_copies_end_with_the_run(ending):
    code = f"""
reading, writing = os.pipe()
results = mapped(lambda item: item and os.write(writing, b"%9d" % os.getpid()) and time.sleep(60), 2)
next(results)
print(int(os.read(reading, 9)), int(os.read(reading, 9)), flush=True)
{ending}
"""
    with subprocess.Popen([sys.executable, "-c", PRELUDE + code], stdout=subprocess.PIPE) as run:
        copies, deadline = list(map(int, run.stdout.readline().split())), time.monotonic() + 30
        while any(map(is_running, copies)) and time.monotonic() < deadline:
            time.sleep(0.01)
        left = list(filter(is_running, copies))
        run.kill()
    assert len(set(copies)) == 2 and not left


@pytest.mark.parametrize(
    "command",
    [
        "export p.jsonl --format yolo -o out",
        "visualize p.jsonl -o out",
        "check data",
        "propose list.txt --model fast -o out/p.jsonl",
    ],
)
def test_copies_give_what_one_worker_does(command):
    stems = [f"{number:02}" for number in range(40)]
    labelled_folder("data", {stem: [("cat", 10, 10, 90, 90)] for stem in stems})
    write_lines("p.jsonl", [proposal_line(stem, [[int(stem), 5, 80, 60]]) for stem in stems])
    Path("data/07.jpg").write_bytes(Path("data/07.jpg").read_bytes()[:-500])
    Path("data/22.jpg").unlink()
    Path("list.txt").write_text("".join(f"data/{stem}.jpg\n" for stem in stems))

    def outcome(workers):
        done = subprocess.run([*COMMAND, *command.split(), "-q", "--workers", workers], capture_output=True, text=True)
        files = {path: path.read_bytes() for path in Path().glob("out/**/*") if path.is_file()}
        shutil.rmtree("out", ignore_errors=True)
        return done.returncode, done.stdout + done.stderr, files

    status, said, files = outcome("2")
    assert status == 1 and "22.jpg" in said
    assert (status, said, files) == outcome("1")
