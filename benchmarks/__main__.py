"""Times frcnn and each peer on the same inputs, and prints a Markdown table."""

import argparse
import shutil
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .measure import HEADING, Result, call, cli, report

IMAGES = 1000
BATCHES = 1000
LIBRARY_CALLS = (("`imdb_proposals`", "together"), ("`im_proposals`", "alone"))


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

    @cached_property
    def resnet50(self) -> Result:
        return call("torch_peers.torchvision_rpn", "fasterrcnn_resnet50_fpn", self.listing(), 20)

    @cached_property
    def roidb(self) -> Path:
        cli("roidb", self.voc, "--split", self.split, "-o", self.work / "truth.pkl")
        return self.work / "truth.pkl"

    def proposals(self, count: int) -> Path:
        call("inputs.random_proposals", self.voc, self.split, count, self.work / f"{count}.pkl")
        return self.work / f"{count}.pkl"

    def run_propose(self, *arguments: object, repeats: int = 1) -> Result:
        return cli("propose", *arguments, "-o", self.work / "proposals.jsonl", "--force", repeats=repeats)

    def propose(self) -> None:
        listing, count = self.listing(), len(self.photos)
        ours, work = self.run_propose(listing, repeats=3).each(count), f"`propose`, {count:,} images"
        vgg16 = call("peers.vgg16", self.networks / "vgg16.onnx", listing, 20)
        smallest = call("torch_peers.torchvision_rpn", "fasterrcnn_mobilenet_v3_large_320_fpn", listing, 300)
        report(work, ours, "50x", "VGG16 RPN, ONNX Runtime", vgg16)
        report(work, ours, "100x", "torchvision ResNet-50 FPN", self.resnet50)
        report(work, ours, "50x", "OpenCV fast Selective Search", call("peers.selective_search", listing, 20))
        report(work, ours, "2x", "torchvision MobileNet 320", smallest)
        report(work, ours, "0.83x", "our network alone", call("peers.network_alone", listing, count))
        accurate = self.run_propose(listing, "--model", "accurate").each(count)
        report("`propose --model accurate`", accurate, "15x", "VGG16 RPN, ONNX Runtime", vgg16)
        for name, how in LIBRARY_CALLS:
            report(name, call("peers.our_library", listing, 500, how), "", "torchvision MobileNet 320", smallest)

    def large(self) -> None:
        for kind in ("baseline", "progressive"):
            call("inputs.large_photos", self.listing(), kind, listing := self.work / f"{kind}.txt")
            ours, work = self.run_propose(listing).each(len(self.photos)), f"`propose`, 12-megapixel {kind} JPEGs"
            loop = call("peers.full_decode", listing, 100, "alone")
            report(work, ours, "2x", "full decode and resize, then our network", loop)
            report(work, ours, "2x", "that on a thread a core", call("peers.full_decode", listing, 300, "together"))
            if kind == "baseline":
                for name, how in LIBRARY_CALLS:
                    ours = call("peers.our_library", listing, 300, how)
                    report(f"{name}, those JPEGs", ours, "", "full decode and resize, then our network", loop)
                one = self.run_propose(listing.read_text().splitlines()[0], repeats=9)
                report("`propose`, one of those JPEGs", one, "600 ms")

    def imported(self) -> None:
        cli("model", "import", self.networks / "resnet50.pth", "-o", self.work / "float.onnx")
        cli("model", "quantize", self.work / "float.onnx", self.listing(2), "-o", self.work / "int8.onnx")
        for kind, target in (("float", "2x"), ("int8", "5x")):
            ours = self.run_propose(self.listing(20), "--model", self.work / f"{kind}.onnx").each(20)
            report(f"imported ResNet-50 FPN, {kind}", ours, target, "torchvision ResNet-50 FPN", self.resnet50)

    def fresh(self) -> Path:
        shutil.rmtree(self.tmpfs)
        self.tmpfs.mkdir()
        return self.tmpfs

    def minibatch(self) -> None:
        # The first run also pays for the machine's first touch of that much memory.
        _, one, many = (
            cli("minibatch", self.roidb, "--count", count, "-o", self.fresh()) for count in (BATCHES, 1, BATCHES + 1)
        )
        ours, work = Result((many.seconds - one.seconds) / BATCHES, many.megabytes), "`minibatch` to a tmpfs, a batch"
        report(
            work,
            ours,
            "2.5x",
            "serial OpenCV and `np.savez`",
            call("peers.serial_batches", self.roidb, BATCHES, self.fresh()),
        )
        report(
            work,
            ours,
            "2x",
            "that in a two-worker DataLoader",
            call("torch_peers.data_loader", self.roidb, BATCHES, self.fresh()),
        )
        self.fresh()
        loader = call("torch_peers.data_loader", self.roidb, BATCHES)
        report(
            "`Minibatches`, a batch",
            call("peers.our_iterator", self.roidb, BATCHES),
            "2x",
            "two-worker DataLoader",
            loader,
        )

    def prepare(self) -> None:
        proposals, merged = self.proposals(2000), self.work / "merged.pkl"
        dataset = (self.voc, "--split", self.split, "--proposals", proposals)
        ours = cli("minibatch", *dataset, "--mode", "roi", "--count", 1, "-o", self.fresh())
        peer = call("peers.eager_preparation", self.roidb, proposals)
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
        report("`frcnn --help`", cli("--help", repeats=9), "150 ms")
        report("`propose`, one image", self.run_propose(self.photos[0], repeats=9), "600 ms")

    def scale(self) -> None:
        for count in (200, 2000):
            call("inputs.many_shapes", self.photos[0], count, folder := self.work / f"shapes-{count}")
            report(f"`propose`, {count:,} shapes", self.run_propose(folder).each(count), "600 MB")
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
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory(dir=options.tmpfs) as tmpfs:
        suite = Suite(options.voc, options.split, Path(work), Path(tmpfs))
        print(HEADING)
        for group in options.only:
            getattr(suite, group)()


if __name__ == "__main__":
    main()
