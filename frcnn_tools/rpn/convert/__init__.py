"""Makes ONNX head graphs: from checkpoints, from whole detectors, and in int8."""
