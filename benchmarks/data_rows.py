"""The rows for minibatches, recall, and the commands that go through a folder of labelled images."""

from functools import partial
from itertools import product
from pathlib import Path

from .measure import Result, call, cli, report
from .suite import Suite

_SERIAL = "a plain serial loop"


def minibatch(suite: Suite) -> None:
    count, roidb = suite.count(1000, 400, 4), suite.roidb

    def dump(count: int, *arguments: object) -> Result:
        return cli("minibatch", roidb, "--count", count, "-o", suite.fresh(), *arguments)

    start, *wholes = suite.in_turns(
        partial(dump, 1),
        partial(dump, count + 1, "--anchor-targets"),
        partial(dump, count + 1, "--dtype", "uint8"),
        partial(dump, count + 1),
        close=True,
    )
    anchors, small, ours = (whole._replace(seconds=whole.seconds - start.seconds).each(count) for whole in wholes)
    reader, loaded = suite.in_turns(
        partial(call, "peers.our_dump_reader", suite.tmpfs), partial(call, "peers.numpy_dump_reader", suite.tmpfs)
    )
    serial, writing_loader, iterator, loader = suite.in_turns(
        lambda: call("peers.serial_batches", roidb, count, suite.fresh()),
        lambda: call("torch_peers.data_loader", roidb, count, suite.fresh()),
        lambda: call("peers.our_iterator", roidb, count),
        lambda: call("torch_peers.data_loader", roidb, count),
    )
    suite.fresh()
    work = "`minibatch` to a tmpfs, a batch"
    report(work, ours, "2.5x", "serial OpenCV and `np.savez`", serial)
    report(work, ours, "2x", "that in a two-worker DataLoader", writing_loader)
    report(
        "what `--anchor-targets` adds to a batch", anchors._replace(seconds=anchors.seconds - ours.seconds), "1.5 ms"
    )
    report("`minibatch --dtype uint8`, a batch", small, "2x", "float32", ours)
    report("`Minibatches`, a batch", iterator, "2x", "two-worker DataLoader", loader)
    report("`MinibatchDump`, a batch", reader, "", "`np.load`", loaded)


def prepare(suite: Suite) -> None:
    proposals, merged = suite.work / "2000.pkl", suite.work / "merged.pkl"
    call("inputs.random_proposals", suite.roidb, 2000, proposals)
    dataset = (*suite.dataset, "--proposals", proposals)
    ours, peer = suite.in_turns(
        lambda: cli("minibatch", *dataset, "--mode", "roi", "--count", 1, "-o", suite.fresh()),
        lambda: call("peers.eager_preparation", suite.roidb, proposals),
    )
    report("first RoI batch, 2,000 proposals an image", ours, "2x", "TFFRCNN's preparation, rewritten", peer)
    report("`roidb` with those proposals", cli("roidb", *dataset, "-o", merged), "15 s, 2 GB")
    batches = cli("minibatch", merged, "--mode", "roi", "-o", suite.fresh())
    report("`minibatch --mode roi` of that roidb", batches, "15 s, 2 GB")
    report("`anchors`", cli("anchors", *suite.dataset), "")


def recall(suite: Suite) -> None:
    # pycocotools takes minutes over a whole split.
    dataset = suite.dataset if suite.size == "full" else (suite.labelled_folder(suite.count(0, 300, 10)),)
    roidb, proposals, truth = (suite.work / f"recall-{name}" for name in ("roidb.pkl", "1000.pkl", "truth.json"))
    cli("roidb", *dataset, "-o", roidb)
    call("inputs.random_proposals", roidb, 1000, proposals)
    call("inputs.coco_truth", roidb, truth)
    ours, theirs = suite.work / "recall.jsonl", suite.work / "recall.json"
    for format, output in (("jsonl", ours), ("coco", theirs)):
        cli("convert", proposals, "--format", format, "-o", output, "--dataset", *dataset)
    measured = cli("recall", ours, *dataset, "--top", "10,100,1000")
    report(
        "`recall`, 1,000 proposals an image", measured, "10x", "pycocotools", call("peers.pycocotools", truth, theirs)
    )


def _folder_sizes(suite: Suite) -> tuple[int, int]:
    return suite.count(500, 500, 3), suite.count(5000, 5000, 6)


def _written(suite: Suite, *arguments: object) -> Result:
    return cli(*arguments, "-o", suite.fresh())


def _looped(suite: Suite, function: str, proposals: Path) -> Result:
    return call(f"serial_peers.{function}", proposals, suite.fresh())


def check(suite: Suite) -> None:
    for count in _folder_sizes(suite):
        folder = suite.labelled_folder(count)
        ours, loop = suite.in_turns(
            partial(cli, "check", folder), partial(call, "serial_peers.check", folder), close=True
        )
        report(f"`check`, {count:,} images", ours, "2x", _SERIAL, loop)


def export(suite: Suite) -> None:
    for format, count in product(("yolo", "crops"), _folder_sizes(suite)):
        proposals = suite.confident_proposals(count)
        ours, loop = suite.in_turns(
            partial(_written, suite, "export", proposals, "--format", format),
            partial(_looped, suite, format, proposals),
            close=True,
        )
        report(f"`export --format {format}`, {count:,} images", ours, "2x", _SERIAL, loop)


def visualize(suite: Suite) -> None:
    for count in _folder_sizes(suite):
        proposals = suite.confident_proposals(count)
        ours, same_files, drawings = suite.in_turns(
            partial(_written, suite, "visualize", proposals, "--limit", 0),
            partial(_looped, suite, "gallery", proposals),
            partial(_looped, suite, "drawings", proposals),
        )
        work = f"`visualize`, {count:,} images"
        report(work, ours, "2x", f"{_SERIAL} that writes a page's files", same_files)
        report(work, ours, "", f"{_SERIAL} that only draws", drawings)
