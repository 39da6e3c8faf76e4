import numpy as np
import onnx
import onnxruntime
import pytest

from frcnn_tools import FrcnnError, im_proposals, load_model, read_image
from frcnn_tools.boxes import best_match
from frcnn_tools.rpn.convert.dequantize import dequantize
from frcnn_tools.rpn.graph import model_path
from helpers import save_graph

WEIGHTS = {
    "step": np.float32(0.05),
    "one": np.float32(1),
    "middle": np.uint8(100),
    "zero": np.uint8(0),
    "kernel": np.random.default_rng(0).integers(-63, 64, (2, 2, 1, 1), np.int8),
    "kernel_steps": np.float32([0.0002, 0.0001]),
    "kernel_zeros": np.zeros(2, np.int8),
    "bias": np.int32([300, -200]),
    "matrix": np.random.default_rng(1).integers(-63, 64, (4, 4), np.int8),
}
_LEVELS = "q = QuantizeLinear(x, step, middle)\n"
_REAL = "\n y = DequantizeLinear(r, step, middle)"
GRAPHS = {
    "convolution": _LEVELS + "r = QLinearConv(q, step, middle, kernel, step_, zero_, step, middle, bias)" + _REAL,
    "folded ReLU": "r = QuantizeLinear(x, step, zero)\n y = DequantizeLinear(r, step, zero)",
    # As a trained head reads its trunk.
    "levels read as they are": _LEVELS
    + "p = MaxPool<kernel_shape=[2, 2]>(q)\n"
    + "r = QLinearConv(p, one, zero, kernel, kernel_steps, kernel_zeros, step, middle, bias)"
    + _REAL,
    "dynamic": """
        q, own_step, own_zero = DynamicQuantizeLinear(x)
        sums = MatMulInteger(q, matrix, own_zero)
        floats = Cast<to=1>(sums)
        both = Mul(own_step, small)
        y = Mul(floats, both)
    """,
}


def graph_of(nodes):
    weights = WEIGHTS | {"step_": np.float32(0.01), "zero_": np.int8(0), "small": np.float32(0.01)}
    text = f"g (float[1, 2, 4, 4] x) => (float[1, 2, h, w] y) {{ {nodes} }}"
    return save_graph("m.onnx", text, **{name: np.asarray(values) for name, values in weights.items()})


def integer_operators(model):
    return [node.op_type for node in model.graph.node if "Linear" in node.op_type or "Integer" in node.op_type]


@pytest.mark.parametrize("name", GRAPHS)
def test_float_differs_from_int8_only_by_rounding(name):
    path, x = graph_of(GRAPHS[name]), np.random.default_rng(2).normal(0, 2, (1, 2, 4, 4)).astype(np.float32)
    in_float = dequantize(onnx.load(path))
    wanted, found = (
        onnxruntime.InferenceSession(model).run(None, {"x": x})[0] for model in (path, in_float.SerializeToString())
    )
    assert integer_operators(in_float) == [] and wanted.std() > 0.25
    assert found == pytest.approx(wanted, abs=0.06)


@pytest.fixture
def cuda_on_the_cpu(monkeypatch):
    """The graphs that would go to CUDA, which run on the CPU instead."""
    graphs = []

    class Session(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers, **more):
            graphs.append(model)
            super().__init__(model, options, ["CPUExecutionProvider"], **more)

        def get_providers(self):
            return ["CUDAExecutionProvider", "CPUExecutionProvider"]

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    return graphs


@pytest.mark.parametrize("name", ["fast", "default"])
def test_cuda_gets_a_bundled_model_in_float(name, photos, cuda_on_the_cpu):
    net, image = load_model(name, config={"TEST.SCALES": 224}, device="cuda"), read_image(photos[2])
    assert integer_operators(onnx.load_from_string(cuda_on_the_cpu[0])) == []
    assert net.single_threaded() is net
    wanted = im_proposals(load_model(name, config={"TEST.SCALES": 224}), image, 20).boxes
    assert cuda_on_the_cpu[1] == model_path(name)
    assert np.median(best_match(wanted, im_proposals(net, image, 1000).boxes)[0]) > 0.9


def test_an_operator_with_no_float_form_is_named(cuda_on_the_cpu):
    path = graph_of(_LEVELS + "r = Max(q, middle)" + _REAL)
    with pytest.raises(FrcnnError, match="operator Max has no float form"):
        load_model(path, device="cuda")
