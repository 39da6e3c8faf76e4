"""The rows for making proposals. Times are for each image."""

from functools import partial

from .measure import Result, call, cli, in_turns, interrupted, report
from .suite import Suite

_VGG16, _RESNET, _MOBILENET = "VGG16 RPN, ONNX Runtime", "torchvision ResNet-50 FPN", "torchvision MobileNet 320"
_SEARCH = "OpenCV's fast Selective Search, a plain loop"
_TILE = 640


def _torchvision(suite: Suite, peer: str, count: int) -> partial[Result]:
    name = "fasterrcnn_resnet50_fpn" if peer == _RESNET else "fasterrcnn_mobilenet_v3_large_320_fpn"
    return partial(suite.peer_on_photos, count, "torch_peers.torchvision_rpn", name)


def propose(suite: Suite) -> None:
    many = suite.count(1000, 1000)
    ours, accurate, vgg16, resnet, mobilenet, searched = suite.in_turns(
        partial(suite.propose_photos, many),
        partial(suite.propose_photos, suite.count(300, 150), "--model", "accurate"),
        partial(suite.peer_on_photos, suite.count(20, 8, 1), "peers.vgg16", suite.networks / "vgg16.onnx"),
        _torchvision(suite, _RESNET, suite.count(10, 3, 1)),
        _torchvision(suite, _MOBILENET, suite.count(300, 100)),
        partial(suite.peer_on_photos, suite.count(20, 8, 1), "peers.selective_search"),
    )
    work = f"`propose`, {many:,} images"
    report(work, ours, "50x", _VGG16, vgg16)
    report(work, ours, "100x", _RESNET, resnet)
    report(work, ours, "50x", _SEARCH, searched)
    report(work, ours, "2x", _MOBILENET, mobilenet)
    report("`propose --model accurate`", accurate, "15x", _VGG16, vgg16)


def models(suite: Suite) -> None:
    """Each bundled model beside the baseline's of the same name, and `fast` beside its `default`."""
    for count, turns, rival, targets in (
        (suite.count(1000, 500), suite.count(5, 2, 1), "default", {"fast": "2.5x", "default": "1x"}),
        (suite.count(500, 150), suite.count(3, 1, 1), "accurate", {"accurate": "0.67x"}),
    ):
        contestants = [partial(suite.propose_photos, count, "--model", model) for model in targets]
        if suite.baseline:
            contestants.append(partial(suite.propose_photos, count, "--model", rival, program=suite.baseline))
        results = in_turns(*contestants, turns=turns)
        for (model, target), ours in zip(targets.items(), results, strict=False):
            work = f"`propose --model {model}`, {count:,} images"
            if suite.baseline:
                report(work, ours, target, f"the baseline's `{rival}`", results[-1])
            else:
                report(work, ours, "")


def top(suite: Suite) -> None:
    many = suite.count(1000, 400)
    deep, usual = suite.in_turns(
        partial(suite.propose_photos, many, "--top", 2000), partial(suite.propose_photos, many), close=True
    )
    report(f"`propose --top 2000`, {many:,} images", deep, "0.87x", "`--top 300`", usual)


def overhead(suite: Suite) -> None:
    many = suite.count(1000, 500)
    ours, alone = suite.in_turns(
        partial(suite.propose_photos, many),
        partial(suite.peer_on_photos, suite.count(1000, 150), "peers.network_alone"),
        close=True,
    )
    report(f"`propose`, {many:,} images", ours, "0.83x", "our network alone", alone)


def library(suite: Suite) -> None:
    count = suite.count(300, 150)
    many, one, mobilenet = suite.in_turns(
        partial(suite.peer_on_photos, count, "peers.our_library", "together"),
        partial(suite.peer_on_photos, count, "peers.our_library", "alone"),
        _torchvision(suite, _MOBILENET, count),
    )
    report("`imdb_proposals`", many, "", _MOBILENET, mobilenet)
    report("`im_proposals`", one, "", _MOBILENET, mobilenet)


def tile(suite: Suite) -> None:
    listing = suite.large_photos("baseline", count := suite.count(30, 12, 1))
    ours, alone = suite.in_turns(
        partial(suite.propose, listing, "--tile", _TILE, count=count),
        # The photos have one size, so each has the same tiles.
        partial(call, "peers.network_alone", suite.large_photos("baseline", suite.count(6, 2, 1)), _TILE),
    )
    report(f"`propose --tile {_TILE}`, 12 megapixels", ours, "0.83x", "our network alone, on those tiles", alone)


def search(suite: Suite) -> None:
    count = suite.count(40, 16)
    ours, loop = suite.in_turns(
        partial(suite.propose_photos, count, "--method", "selective-search"),
        partial(suite.peer_on_photos, count, "peers.selective_search"),
    )
    report("`propose --method selective-search`", ours, "2x", _SEARCH, loop)
    slowly = ("--method", "selective-search", "--mode", "quality", "-o", suite.fresh() / "p.jsonl")
    stopped = interrupted("propose", suite.listing(suite.count(16, 16, 3)), *slowly, until=suite.journal)
    report("Ctrl-C in Selective Search", stopped, "1 s")


def large(suite: Suite) -> None:
    peer, count = "full decode and resize, then our network", suite.count(500, 150)
    for kind in ("baseline", "progressive"):
        listing, few = suite.large_photos(kind, count), suite.large_photos(kind, suite.count(60, 16))
        ours, loop, threaded, many, one, lone = suite.in_turns(
            partial(suite.propose, listing, count=count),
            partial(call, "peers.full_decode", few, "alone"),
            partial(call, "peers.full_decode", few, "together"),
            partial(call, "peers.our_library", few, "together"),
            partial(call, "peers.our_library", few, "alone"),
            partial(suite.propose, listing.read_text().splitlines()[0]),
        )
        report(work := f"`propose`, 12-megapixel {kind} JPEGs", ours, "2x", peer, loop)
        report(work, ours, "2x", "that, on a thread for each core", threaded)
        report("`imdb_proposals`, those", many, "", peer, loop)
        report("`im_proposals`, those", one, "", peer, loop)
        report("`propose`, one of those", lone, "600 ms")


def imported(suite: Suite) -> None:
    models, count = (suite.work / "float.onnx", suite.work / "int8.onnx"), suite.count(20, 6, 1)
    cli("model", "import", suite.networks / "resnet50.pth", "-o", models[0])
    cli("model", "quantize", models[0], suite.listing(2), "-o", models[1])
    peer, *results = suite.in_turns(
        _torchvision(suite, _RESNET, count),
        *(partial(suite.propose_photos, count, "--model", model) for model in models),
    )
    for model, ours, target in zip(models, results, ("2x", "5x"), strict=True):
        report(f"imported ResNet-50 FPN, {model.stem}", ours, target, _RESNET, peer)


def startup(suite: Suite) -> None:
    usage, one = suite.in_turns(partial(cli, "--help"), partial(suite.propose, suite.photos[0]), close=True)
    report("`frcnn --help`", usage, "150 ms")
    report("`propose`, one image", one, "600 ms")
