import threading

import pytest

from frcnn_tools.runs.parallel import Shard, ordered_map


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


def test_ctrl_c_does_not_wait_for_a_long_item():
    started, released, finished = threading.Event(), threading.Event(), threading.Event()

    def work(item):
        started.set()
        released.wait(30)
        finished.set()

    def items():
        yield 0
        started.wait(30)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(ordered_map(work, items(), workers=1))
    assert not finished.is_set()
    released.set()
