"""Does once the tidying that ONNX Runtime would otherwise do each time that it loads a model."""

import tempfile
from pathlib import Path

import onnx
import onnxruntime


def simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    """The basic level keeps to standard operators, and does not depend on the CPU."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "model.onnx"))
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        simple = onnx.load(options.optimized_model_filepath)
    # It declares every domain that it knows, and an older runtime may not know them all.
    del simple.opset_import[:]
    simple.opset_import.extend(model.opset_import)
    return simple
