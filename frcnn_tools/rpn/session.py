"""Opens ONNX Runtime sessions."""

from pathlib import Path

import onnxruntime

from ..errors import FrcnnError, SettingError

_CUDA = "CUDAExecutionProvider"
_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": _CUDA}
# By default cuDNN times every algorithm again for each new image size.
_CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC"}
_FATAL_ONLY = 4


def runtime_message(error: Exception) -> str:
    """ONNX Runtime's errors share no base class, and start with codes that help nobody."""
    return " ".join(str(error).split(" : ", 3)[-1].split())


def is_quantized(model: Path) -> bool:
    content = model.read_bytes()
    return b"QuantizeLinear" in content or b"DequantizeLinear" in content


def _in_float(model: Path) -> Path | bytes:
    if not is_quantized(model):
        return model
    import onnx

    from .convert.dequantize import dequantize

    return bytes(dequantize(onnx.load(model, "protobuf")).SerializeToString())


def start_session(model: Path | bytes, device: str = "cpu", threads: int = 1) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _FATAL_ONLY
    # Memory plans are made for each input shape, and would pile up.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.force_spinning_stop", "1")
    provider = (_CUDA, _CUDA_OPTIONS) if device == "cuda" else _PROVIDERS[device]
    # The fused layer is several times slower on a CPU than the two that it replaces.
    return onnxruntime.InferenceSession(
        model, options, [provider], disabled_optimizers=["SkipLayerNormFusion"], enable_fallback=False
    )


def open_session(model: Path, device: str, threads: int) -> onnxruntime.InferenceSession:
    """`start_session` for a user's file and device, with errors that say what to do."""
    if device not in _PROVIDERS:
        raise SettingError(f"the device is cpu or cuda, not {device!r}")
    if device == "cuda" and _CUDA not in onnxruntime.get_available_providers():
        raise FrcnnError(
            "--device cuda needs ONNX Runtime's CUDA provider: "
            "pip uninstall -y onnxruntime && pip install 'onnxruntime-gpu[cuda,cudnn]'"
        )
    if device == "cuda":
        onnxruntime.preload_dlls()
    try:
        session = start_session(_in_float(model) if device == "cuda" else model, device, threads)
    except Exception as error:
        raise FrcnnError(f"{model}: ONNX Runtime cannot load it on {device}: {runtime_message(error)}") from None
    session.disable_fallback()
    if _PROVIDERS[device] not in session.get_providers():
        raise FrcnnError(
            "--device cuda: the CUDA provider did not start; check the NVIDIA driver, and "
            "pip install 'onnxruntime-gpu[cuda,cudnn]'"
        )
    return session


def signature(session: onnxruntime.InferenceSession) -> tuple[list[str], list[str]]:
    """Each input and each output, as `name type (shape)`."""

    def describe(item: onnxruntime.NodeArg) -> str:
        shape = ", ".join(str(side or "?") for side in item.shape)
        return f"{item.name} {item.type.removeprefix('tensor(').rstrip(')')} ({shape})"

    return list(map(describe, session.get_inputs())), list(map(describe, session.get_outputs()))
