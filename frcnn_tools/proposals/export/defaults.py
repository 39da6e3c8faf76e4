"""What the command line must know of `export` without importing NumPy."""

FORMAT_NAMES = ("yolo", "voc", "coco", "label-studio", "crops")
DEFAULT_LABEL = "object"
# For proposals that do not carry their model's own threshold.
DEFAULT_MIN_SCORE = 0.3
# For proposals whose scores, if they have any, tell only their order.
DEFAULT_UNSCORED_TOP = 10
