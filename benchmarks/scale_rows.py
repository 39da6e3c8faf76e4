"""The rows for very large inputs, where memory and the time to the first result matter. Each runs once."""

from pathlib import Path

from .measure import call, cli, report
from .suite import Suite

_COCO_IMAGES = 118_000


def foreign(suite: Suite) -> None:
    """The size of COCO's training split, or of its validation split. The peaks include the dataset's annotations."""
    images, boxes, folder = suite.count(_COCO_IMAGES, 5000, 50), suite.count(300, 2000, 20), suite.work / "foreign"
    call("inputs.coco_sized", suite.photos[0], images, folder)
    call("inputs.detectron_proposals", images, boxes, pickled := folder / "detectron.pkl")
    dataset, files = folder / "train.json", [pickled]
    # As JSON, a fifth of the boxes make a file of about the same size.
    for format, name, top in (("mat", "proposals.mat", boxes), ("coco", "results.json", boxes // 5)):
        cli("convert", pickled, "--format", format, "--top", top, "-o", folder / name, "--dataset", dataset)
        files.append(folder / name)
    for file in files:
        megabytes = file.stat().st_size / 1e6
        work, target = f"{file.name}, {images:,} images, {megabytes:,.0f} MB", f"{2 * megabytes:,.0f} MB"
        report(f"`recall` of {work}", cli("recall", file, dataset), target)
        converted = cli("convert", file, "--dataset", dataset, "-o", suite.fresh() / "p.jsonl")
        report(f"`convert` of {work}", converted, target)


def scale(suite: Suite) -> None:
    def first_proposals(name: str, source: Path) -> None:
        first = cli("propose", source, "-o", suite.fresh() / "p.jsonl", until=suite.journal)
        report(f"first proposals, {name}", first, "seconds, 600 MB")

    for count in (suite.count(200, 50), suite.count(2000, 300, 3)):
        call("inputs.many_shapes", suite.photos[0], count, folder := suite.work / f"shapes-{count}")
        report(f"`propose`, {count:,} shapes", suite.propose(folder, count=count), "600 MB")
    for count in (suite.count(100_000, 10_000, 1000), suite.count(1_000_000, 100_000, 2000)):
        call("inputs.many_paths", suite.photos[0], count, folder := suite.work / f"paths-{count}")
        first_proposals(f"{count:,} paths in folders", folder)
    first_proposals("a list of those", folder.with_suffix(".txt"))
    images, big = suite.count(_COCO_IMAGES, 20_000, 300), suite.work / "big"
    call("inputs.coco_sized", suite.photos[0], images, big, big / "xml")
    cli("roidb", big / "train.json", "-o", big / "roidb.pkl")
    for form, name in (("COCO JSON", "train.json"), ("VOC XML", "xml"), ("a roidb", "roidb.pkl")):
        first_proposals(f"{images:,} images as {form}", big / name)
    first = cli("minibatch", big / "train.json", "-o", suite.fresh(), until=suite.tmpfs / "000000.npz")
    report("first batch, that JSON", first, "seconds")
