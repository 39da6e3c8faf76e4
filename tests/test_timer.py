from frcnn_tools import Timer


def test_timer(monkeypatch):
    monkeypatch.setattr("time.perf_counter", iter([0, 1, 3, 10, 14]).__next__)
    timer = Timer()
    timer.tic()
    assert timer.toc() == 2
    timer.tic()
    assert timer.toc(average=False) == 4
    assert (timer.diff, timer.calls, timer.total_time, timer.average_time) == (4, 2, 6, 3)
