"""The stopwatch of Faster R-CNN's scripts."""

import time


class Timer:
    """`tic` starts a lap and `toc` ends it. Times are in seconds."""

    def __init__(self) -> None:
        self.start_time = time.perf_counter()
        self.diff = 0.0
        self.calls = 0
        self.total_time = 0.0

    @property
    def average_time(self) -> float:
        return self.total_time / max(self.calls, 1)

    def tic(self) -> None:
        self.start_time = time.perf_counter()

    def toc(self, average: bool = True) -> float:
        """Returns the average lap or, with `average=False`, this one."""
        self.diff = time.perf_counter() - self.start_time
        self.total_time += self.diff
        self.calls += 1
        return self.average_time if average else self.diff


class Stages(dict[str, float]):
    """The seconds that one piece of work spent in each of its stages."""

    def __init__(self) -> None:
        self._timer = Timer()

    def finish(self, stage: str) -> None:
        self[stage] = self.get(stage, 0.0) + self._timer.toc(average=False)
        self._timer.tic()
