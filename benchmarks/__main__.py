"""Times frcnn and each peer on the same inputs, and prints a Markdown table."""

import argparse
import compileall
import sys
import tempfile
import time
from pathlib import Path

from . import data_rows, proposal_rows, scale_rows
from .measure import HEADING, describe_machine
from .suite import SIZES, Suite

GROUPS = {
    group.__name__: group
    for group in (
        proposal_rows.propose,
        proposal_rows.models,
        proposal_rows.top,
        proposal_rows.overhead,
        proposal_rows.library,
        proposal_rows.tile,
        proposal_rows.search,
        proposal_rows.large,
        proposal_rows.imported,
        proposal_rows.startup,
        data_rows.minibatch,
        data_rows.prepare,
        data_rows.recall,
        data_rows.check,
        data_rows.export,
        data_rows.visualize,
        scale_rows.foreign,
        scale_rows.scale,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("voc", type=Path, help="a VOC year folder")
    parser.add_argument("--split", default="trainval")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS, metavar="NAME", help=", ".join(GROUPS))
    parser.add_argument(
        "--size",
        choices=SIZES,
        default="standard",
        help="full has larger inputs and more turns; tiny only shows that each row runs",
    )
    parser.add_argument("--baseline", metavar="PROGRAM", help="release 0.3.0's frcnn, to time beside each model")
    parser.add_argument("--tmpfs", default="/dev/shm", help="needs 7 GB free")
    options = parser.parse_args()
    # pip compiles what it installs, but not an editable checkout.
    for package in ("cli", "frcnn_tools"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    print(f"{describe_machine()}; size {options.size}\n\n{HEADING}", flush=True)
    took, failed = [], []
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory(dir=options.tmpfs) as tmpfs:
        suite = Suite(options.voc, options.split, options.size, Path(work), Path(tmpfs), options.baseline)
        for name in options.only:
            started = time.perf_counter()
            try:
                GROUPS[name](suite)
            except RuntimeError as error:
                print(f"{name}: {error}", file=sys.stderr)
                failed.append(name)
            suite.fresh()
            took.append(f"{name} {time.perf_counter() - started:.0f} s")
    print(f"\nThe groups took: {', '.join(took)}")
    if failed:
        sys.exit(f"These groups failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
