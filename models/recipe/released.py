"""The starting weights: release 0.3.0's backbones and transformers, which stay as they are, and 0.5.0's dense head."""

import subprocess
from pathlib import Path

import onnx

from frcnn_tools.rpn.trunk import QUERIES, STAGES, rename

TRUNKS_REVISION, HEAD_REVISION = "9eaaeff", "7bd3b8a"
QUERY_SCORES, QUERY_DISTANCES, _QUERY_LOGITS, _QUERY_EMBEDDINGS = QUERIES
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
    # The queries are the files' fourth level. Their last normalisation ends the decoder, and a box's score is the one
    # sum over classes.
    makers = {node.output[0]: node for node in model.graph.node}
    last = {node.op_type: node for node in model.graph.node}
    names |= {"scores_3": QUERY_SCORES, "distances_3": QUERY_DISTANCES}
    names[last["LayerNormalization"].output[0]] = _QUERY_EMBEDDINGS
    names[makers[last["ReduceLogSumExp"].input[0]].input[0]] = _QUERY_LOGITS
    rename(model.graph, names)
    return model
