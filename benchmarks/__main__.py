"""Times frcnn and each peer on the same inputs, and prints a Markdown table."""

import argparse
import compileall
import shutil
import tempfile
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from .measure import HEADING, Result, call, cli, in_turns, report

IMAGES = 1000
BATCHES = 1000


@dataclass
class Suite:
    voc: Path
    split: str
    work: Path
    tmpfs: Path

    @cached_property
    def photos(self) -> list[str]:
        return [str(path.absolute()) for path in sorted(self.voc.glob("JPEGImages/*.jpg"))[:IMAGES]]

    def listing(self, count: int = IMAGES) -> Path:
        path = self.work / f"{count}.txt"
        path.write_text("\n".join(self.photos[:count]))
        return path

    @cached_property
    def networks(self) -> Path:
        call("inputs.random_networks", self.work)
        return self.work

    def resnet50(self, count: int = 10) -> Result:
        return call("torch_peers.torchvision_rpn", "fasterrcnn_resnet50_fpn", self.listing(), count)

    @cached_property
    def roidb(self) -> Path:
        cli("roidb", self.voc, "--split", self.split, "-o", self.work / "truth.pkl")
        return self.work / "truth.pkl"

    def proposals(self, count: int) -> Path:
        call("inputs.random_proposals", self.voc, self.split, count, self.work / f"{count}.pkl")
        return self.work / f"{count}.pkl"

    def run_propose(self, *arguments: object, count: int = 1) -> Result:
        return cli("propose", *arguments, "-o", self.work / "proposals.jsonl", "--force").each(count)

    def propose(self) -> None:
        listing, count = self.listing(), len(self.photos)
        ours, search, vgg16, accurate, resnet50, smallest, many, one, deep = in_turns(
            partial(self.run_propose, listing, count=count),
            partial(call, "peers.selective_search", listing, 20),
            partial(call, "peers.vgg16", self.networks / "vgg16.onnx", listing, 20),
            partial(self.run_propose, self.listing(300), "--model", "accurate", count=min(300, count)),
            self.resnet50,
            partial(call, "torch_peers.torchvision_rpn", "fasterrcnn_mobilenet_v3_large_320_fpn", listing, 300),
            partial(call, "peers.our_library", listing, 300, "together"),
            partial(call, "peers.our_library", listing, 300, "alone"),
            partial(self.run_propose, self.listing(300), "--top", 2000, count=min(300, count)),
        )
        # These two differ by less than a shared machine drifts, so they take more turns.
        again, alone = in_turns(
            partial(self.run_propose, listing, count=count),
            partial(call, "peers.network_alone", listing, count),
            turns=9,
        )
        work = f"`propose`, {count:,} images"
        report(work, ours, "50x", "VGG16 RPN, ONNX Runtime", vgg16)
        report(work, ours, "100x", "torchvision ResNet-50 FPN", resnet50)
        report(work, ours, "50x", "OpenCV fast Selective Search", search)
        report(work, ours, "2x", "torchvision MobileNet 320", smallest)
        report(work, again, "0.83x", "our network alone", alone)
        report("`propose --top 2000`", deep, "", "VGG16 RPN, ONNX Runtime", vgg16)
        report("`propose --model accurate`", accurate, "15x", "VGG16 RPN, ONNX Runtime", vgg16)
        report("`imdb_proposals`", many, "", "torchvision MobileNet 320", smallest)
        report("`im_proposals`", one, "", "torchvision MobileNet 320", smallest)

    def large(self) -> None:
        peer = "full decode and resize, then our network"
        for kind in ("baseline", "progressive"):
            call("inputs.large_photos", self.listing(500), kind, listing := self.work / f"{kind}.txt")
            photos = listing.read_text().splitlines()
            ours, loop, threaded, many, one, lone = in_turns(
                partial(self.run_propose, listing, count=len(photos)),
                partial(call, "peers.full_decode", listing, 40, "alone"),
                partial(call, "peers.full_decode", listing, 100, "together"),
                partial(call, "peers.our_library", listing, 100, "together"),
                partial(call, "peers.our_library", listing, 40, "alone"),
                partial(self.run_propose, photos[0]),
            )
            report(work := f"`propose`, 12-megapixel {kind} JPEGs", ours, "2x", peer, loop)
            report(work, ours, "2x", "that, on a thread for each core", threaded)
            report("`imdb_proposals`, those", many, "", peer, loop)
            report("`im_proposals`, those", one, "", peer, loop)
            report("`propose`, one of those", lone, "600 ms")

    def imported(self) -> None:
        models = self.work / "float.onnx", self.work / "int8.onnx"
        cli("model", "import", self.networks / "resnet50.pth", "-o", models[0])
        cli("model", "quantize", models[0], self.listing(2), "-o", models[1])
        peer, *results = in_turns(
            partial(self.resnet50, 20),
            *(partial(self.run_propose, self.listing(20), "--model", model, count=20) for model in models),
        )
        for model, ours, target in zip(models, results, ("2x", "5x"), strict=True):
            report(f"imported ResNet-50 FPN, {model.stem}", ours, target, "torchvision ResNet-50 FPN", peer)

    def fresh(self) -> Path:
        shutil.rmtree(self.tmpfs)
        self.tmpfs.mkdir()
        return self.tmpfs

    def minibatch(self) -> None:
        start, whole, serial, writing_loader, iterator, loader = in_turns(
            lambda: cli("minibatch", self.roidb, "--count", 1, "-o", self.fresh()),
            lambda: cli("minibatch", self.roidb, "--count", BATCHES + 1, "-o", self.fresh()),
            lambda: call("peers.serial_batches", self.roidb, BATCHES, self.fresh()),
            lambda: call("torch_peers.data_loader", self.roidb, BATCHES, self.fresh()),
            lambda: call("peers.our_iterator", self.roidb, BATCHES),
            lambda: call("torch_peers.data_loader", self.roidb, BATCHES),
        )
        self.fresh()
        ours = whole._replace(seconds=whole.seconds - start.seconds).each(BATCHES)
        work = "`minibatch` to a tmpfs, a batch"
        report(work, ours, "2.5x", "serial OpenCV and `np.savez`", serial)
        report(work, ours, "2x", "that in a two-worker DataLoader", writing_loader)
        report("`Minibatches`, a batch", iterator, "2x", "two-worker DataLoader", loader)

    def prepare(self) -> None:
        proposals, merged = self.proposals(2000), self.work / "merged.pkl"
        dataset = (self.voc, "--split", self.split, "--proposals", proposals)
        ours, peer = in_turns(
            lambda: cli("minibatch", *dataset, "--mode", "roi", "--count", 1, "-o", self.fresh()),
            lambda: call("peers.eager_preparation", self.roidb, proposals),
        )
        report("first RoI batch, 2,000 proposals an image", ours, "2x", "TFFRCNN's preparation, rewritten", peer)
        report("`roidb` with those proposals", cli("roidb", *dataset, "-o", merged), "15 s, 2 GB")
        report(
            "`minibatch --mode roi` of that roidb",
            cli("minibatch", merged, "--mode", "roi", "-o", self.fresh()),
            "15 s, 2 GB",
        )

    def recall(self) -> None:
        proposals, dataset = self.proposals(1000), (self.voc, "--split", self.split)
        for format in ("jsonl", "coco"):
            cli("convert", proposals, "--format", format, "-o", self.work / format, "--dataset", *dataset)
        call("inputs.coco_truth", self.voc, self.split, truth := self.work / "truth.json")
        ours = cli("recall", self.work / "jsonl", *dataset, "--top", "10,100,1000")
        report(
            "`recall`, 1,000 proposals an image",
            ours,
            "10x",
            "pycocotools",
            call("peers.pycocotools", truth, self.work / "coco"),
        )

    def startup(self) -> None:
        usage, one = in_turns(partial(cli, "--help"), partial(self.run_propose, self.photos[0]))
        report("`frcnn --help`", usage, "150 ms")
        report("`propose`, one image", one, "600 ms")

    def scale(self) -> None:
        for count in (200, 2000):
            call("inputs.many_shapes", self.photos[0], count, folder := self.work / f"shapes-{count}")
            report(f"`propose`, {count:,} shapes", self.run_propose(folder, count=count), "600 MB")
        for count in (100_000, 1_000_000):
            call("inputs.many_paths", self.photos[0], count, folder := self.work / f"paths-{count}")
            self.first_proposals(f"{count:,} paths in folders", folder)
        self.first_proposals("a list of those", folder.with_suffix(".txt"))
        call("inputs.coco_sized", self.photos[0], big := self.work / "big")
        cli("roidb", big / "train.json", "-o", big / "roidb.pkl")
        for form, name in (("JSON", "train.json"), ("VOC XML", "xml"), ("a roidb", "roidb.pkl")):
            self.first_proposals(f"COCO-sized annotations as {form}", big / name)
        first = cli("minibatch", big / "train.json", "-o", self.fresh(), until=self.tmpfs / "000000.npz")
        report("first batch, that JSON", first, "seconds")

    def first_proposals(self, name: str, source: Path) -> None:
        first = cli("propose", source, "-o", self.fresh() / "p", until=self.tmpfs / ".p.part")
        report(f"first proposals, {name}", first, "seconds, 600 MB")


GROUPS = ("propose", "large", "imported", "minibatch", "prepare", "recall", "startup", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("voc", type=Path, help="a VOC year folder")
    parser.add_argument("--split", default="trainval")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--tmpfs", default="/dev/shm", help="needs 7 GB free")
    options = parser.parse_args()
    # pip compiles what it installs, but not an editable checkout.
    for package in ("cli", "frcnn_tools"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory(dir=options.tmpfs) as tmpfs:
        suite = Suite(options.voc, options.split, Path(work), Path(tmpfs))
        print(HEADING)
        for group in options.only:
            getattr(suite, group)()


if __name__ == "__main__":
    main()
