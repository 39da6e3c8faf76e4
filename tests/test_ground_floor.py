import ast
import threading
from pathlib import Path

import pytest

import frcnn_tools
from frcnn_tools import FrcnnError, Timer
from frcnn_tools.outputs import new_file
from frcnn_tools.parallel import Shard, ordered_map
from helpers import ROOT


def test_timer(monkeypatch):
    monkeypatch.setattr("time.perf_counter", iter([0, 1, 3, 10, 14]).__next__)
    timer = Timer()
    timer.tic()
    assert timer.toc() == 2
    timer.tic()
    assert timer.toc(average=False) == 4
    assert (timer.diff, timer.calls, timer.total_time, timer.average_time) == (4, 2, 6, 3)


@pytest.mark.parametrize(("in_bursts", "most"), [(False, 8), (True, 16)])
def test_a_slow_consumer_holds_the_workers_back(in_bursts, most):
    taken = []
    items = (taken.append(item) or item for item in range(1000))
    results = ordered_map(lambda item: item * 2, items, workers=2, in_bursts=in_bursts)
    assert [next(results) for _ in range(3)] == [0, 2, 4]
    assert len(taken) <= most


def test_a_slow_item_does_not_hold_back_the_burst_before_it():
    first_taken = threading.Event()

    def work(item):
        return first_taken.wait(30 if item else 0.02)

    results = ordered_map(work, range(20), workers=2, in_bursts=True)
    assert next(results) is False
    first_taken.set()
    assert list(results) == [True] * 19


def test_workers_run_side_by_side_and_their_errors_surface():
    together = threading.Barrier(3, timeout=30)
    assert sorted(ordered_map(lambda _: together.wait(), range(3), workers=3)) == [0, 1, 2]
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda item: 1 / item, [1, 0]))


@pytest.mark.parametrize("total", [1, 3, 20])
def test_shards_cover_everything_once(total):
    assert [index for number in range(total) for index in Shard(number, total).of(10)] == list(range(10))


def test_a_failed_write_keeps_the_old_file():
    Path("a").write_text("old")
    with pytest.raises(FrcnnError, match="--force"), new_file(Path("a"), False):
        pass
    with pytest.raises(KeyboardInterrupt), new_file(Path("a"), True) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a", "old")]


def test_every_export_exists():
    assert all(callable(getattr(frcnn_tools, name)) for name in frcnn_tools.__all__)


def test_imports_point_down():
    floors = ["pickles", "datasets", "proposals", "graphs", "minibatch", "visualize"]
    for file in (ROOT / "frcnn_tools").rglob("[!_]*.py"):
        floor = floors.index(file.parent.name) if file.parent.name in floors else -1
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom | ast.Import):
                target = (getattr(node, "module", None) or node.names[0].name).split(".")[0]
                assert target not in (*floors[floor + 1 :], "click", "frcnn_cli"), file
