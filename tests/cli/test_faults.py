"""Real processes, real signals, shards and a real Dask cluster."""

import os
import resource
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from distributed import LocalCluster

from frcnn_tools import write_proposals
from frcnn_tools.runs import cluster
from helpers import COMMAND, folder_bytes, labelled_folder, run, write_text


class Job(NamedTuple):
    arguments: list
    output: str

    def to(self, folder):
        return [*self.arguments, "-o", f"{folder}/{self.output}"]

    def progress(self):
        journals = [path for path in (Path("out/.p.part"), Path("out/.p.again")) if path.exists()]
        return journals[0].read_bytes().count(b"\n") if journals else len(list(Path("out/m").glob("*.npz")))

    def assert_nothing_partial(self):
        assert not Path("out/p").exists() and not Path("out/m/manifest.json").exists()
        assert all(np.load(file)["data"].size for file in Path("out/m").glob("*.npz"))

    def assert_same_as_one_run(self):
        run(*self.to("whole"), "--workers", 3)
        assert folder_bytes("out") == folder_bytes("whole")


PROPOSE = Job(["propose", "data"], "p")
MAT = Job(["propose", "data", "--format", "mat"], "p")
MINIBATCH = Job(["minibatch", "data", "--mode", "roi", "--count", "1500", "--set", "TRAIN.SCALES=[20,30]"], "m")
both = pytest.mark.parametrize("job", [PROPOSE, MINIBATCH], ids=["propose", "minibatch"])


@pytest.fixture(autouse=True)
def images(in_empty_folder):
    labelled_folder("data", {f"{index:02d}": [("dog", 1, 1, 50, 50)] for index in range(60)}, (120, 100))


@contextmanager
def under_way(job, *flags):
    def heed_ctrl_c():
        # A shell's background jobs, and so some CI runs, start with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [*COMMAND, *job.to("out"), "--workers", "1", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
        try:
            while job.progress() < 3:
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.005)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("job", [PROPOSE, MAT, MINIBATCH], ids=["propose", "mat", "minibatch"])
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_resume_gives_the_same_bytes(job, stop):
    with under_way(job) as process:
        process.send_signal(stop)
        messages = process.communicate(timeout=30)[1]
    assert "Traceback" not in messages
    assert stop == signal.SIGKILL or (process.returncode == 1 and "--resume" in messages)
    job.assert_nothing_partial()
    assert "--resume" in run(*job.to("out"), status=1).stderr
    done = job.progress()
    assert f"resuming after {done} of" in run(*job.to("out"), "--resume").stderr
    job.assert_same_as_one_run()


@both
def test_a_full_disk(job):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size := 50_000 if job == PROPOSE else 20_000, size))

    result = subprocess.run([*COMMAND, *job.to("out")], preexec_fn=limit_file_size, capture_output=True, text=True)
    assert result.returncode == 1
    assert "cannot write the output" in result.stderr and "Traceback" not in result.stderr
    job.assert_nothing_partial()
    run(*job.to("out"), "--resume")
    job.assert_same_as_one_run()


@both
def test_a_second_run_and_a_resume_with_other_settings_are_refused(job):
    with under_way(job) as process:
        process.send_signal(signal.SIGSTOP)
        assert "another run is writing" in run(*job.to("out"), "--force", status=1).stderr
    done = job.progress()
    changes = [["--top", "9"], ["--model", "accurate"]] if job == PROPOSE else [["--seed", "9"]]
    for change in changes:
        assert "settings" in run(*job.to("out"), "--resume", *change, status=1).stderr
    assert job.progress() == done


@pytest.mark.parametrize("job", [PROPOSE, MAT, MINIBATCH], ids=["propose", "mat", "minibatch"])
def test_resuming_a_finished_run_changes_nothing(job):
    run(*job.to("out"), "--resume")
    before = folder_bytes("out")
    assert "resuming after" in run(*job.to("out"), "--resume").stderr
    setting = "--seed" if job == MINIBATCH else "--top"
    assert "cannot resume" in run(*job.to("out"), "--resume", setting, 9, status=1).stderr
    assert folder_bytes("out") == before


def test_a_killed_comparison_cannot_replace_the_file():
    write_proposals([[[1, 2, 3, 4]]], "out/p", "mat")
    precious = folder_bytes("out")
    with under_way(MAT, "--resume"):
        pass
    assert "were not made again" in run(*MAT.to("out"), "--resume", status=1).stderr
    assert folder_bytes("out") == precious


def test_a_resumed_run_remembers_skipped_images():
    write_text("data/00.jpg", "broken")
    with under_way(PROPOSE):
        pass
    assert "00.jpg" in run(*PROPOSE.to("out"), "--resume", status=1).stderr


def test_proposal_shards_join_with_cat():
    for number in range(3):
        run("propose", "data", "--shard", f"{number}/3")
    run("propose", "data", "-o", "whole.jsonl")
    assert (
        b"".join(path.read_bytes() for path in sorted(Path().glob("proposals-*.jsonl")))
        == Path("whole.jsonl").read_bytes()
    )


def test_minibatch_shards_share_a_folder():
    shards = [subprocess.Popen([*COMMAND, *MINIBATCH.to("out"), "--shard", f"{number}/3"]) for number in (2, 0)]
    assert [shard.wait(60) for shard in shards] == [0, 0]
    assert "already holds" in run(*MINIBATCH.to("out"), "--shard", "1/3", "--seed", 9, status=1).stderr
    MINIBATCH.assert_nothing_partial()
    run(*MINIBATCH.to("out"), "--shard", "1/3")
    MINIBATCH.assert_same_as_one_run()


def local_cluster(workers):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )


@pytest.mark.parametrize(
    "job",
    [PROPOSE, MINIBATCH._replace(arguments=[*MINIBATCH.arguments, "--count", "200"])],
    ids=["propose", "minibatch"],
)
def test_dask_survives_a_killed_worker(job):
    with local_cluster(2) as dask, under_way(job, "--scheduler", dask.scheduler_address) as process:
        os.kill(dask.workers[0].pid, signal.SIGKILL)
        assert process.poll() is None
        messages = process.communicate(timeout=120)[1]
        assert process.returncode == 0, messages
    job.assert_same_as_one_run()


def test_a_cluster_without_workers_is_an_error(monkeypatch):
    monkeypatch.setattr(cluster, "WORKERLESS_SECONDS", 0.5)
    with local_cluster(0) as dask:
        assert "no workers" in run(*PROPOSE.to("out"), "--scheduler", dask.scheduler_address, status=1).stderr
