"""The proposal file formats, in a module that is quick to import."""

from pathlib import Path

from ...errors import SettingError

SUFFIXES = {
    "jsonl": ".jsonl",
    "py-faster-rcnn": ".pkl",
    "mat": ".mat",
    "detectron": ".pkl",
    "detectron2": ".pkl",
    "mmdet": ".pkl",
    "coco": ".json",
}
BY_POSITION = ("py-faster-rcnn", "mat")


def format_for(output: Path | None) -> str:
    """For when --format is not given."""
    suffix = output.suffix.lower() if output else ""
    if suffix in (".pkl", ".pickle"):
        pickled = (name for name in SUFFIXES if SUFFIXES[name] == ".pkl")
        raise SettingError(f"{output}: say which kind of pickle with --format: {', '.join(pickled)}")
    return "mat" if suffix == ".mat" else "jsonl"
