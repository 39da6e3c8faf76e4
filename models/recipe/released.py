"""The starting weights: release 0.3.0's backbones and transformers, which stay as they are, and 0.5.0's dense head."""

import subprocess
from pathlib import Path

import onnx

from frcnn_tools.rpn.trunk import STAGES, rename

TRUNKS_REVISION, HEAD_REVISION = "9eaaeff", "7bd3b8a"
# The names that `released_graph` gives to the NCHW outputs of the queries, which are the files' fourth level.
QUERY_SCORES, QUERY_DISTANCES = "query_scores", "query_distances"
# The blocks of a ResNet-50 that end its first three stages.
_LAST_BLOCKS = (2, 6, 12)


def released_file(name: str, revision: str, work: Path) -> Path:
    """Takes the file from this repository's history."""
    path = work / f"{name}-{revision}.onnx"
    if not path.exists():
        command = ["git", "-C", str(Path(__file__).parent), "show", f"{revision}:models/{name}.onnx"]
        path.write_bytes(subprocess.check_output(command))
    return path


def released_graph(name: str, work: Path) -> onnx.ModelProto:
    """With names for the tensors that the new models build on."""
    model = onnx.load(released_file(name, TRUNKS_REVISION, work))
    sums = [node.output[0] for node in model.graph.node if node.op_type == "QLinearAdd"]
    names = {sums[block]: stage for block, stage in zip(_LAST_BLOCKS, STAGES, strict=True)}
    rename(model.graph, names | {"scores_3": QUERY_SCORES, "distances_3": QUERY_DISTANCES})
    return model
