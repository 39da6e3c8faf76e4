"""What sets the bundled models apart."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    """One cycle of training. What is left of a batch after photos and drawn scenes is of other kinds."""

    steps: int
    learning_rate: float
    photo_share: float
    scene_share: float
    seed: int


@dataclass(frozen=True)
class Plan:
    """The training of one dense head."""

    widths: tuple[int, ...]
    view_side: int
    # The ranges of short sides that images are shown at.
    photo_sides: tuple[int, int]
    other_sides: tuple[int, int]
    stages: tuple[Stage, ...]


@dataclass(frozen=True)
class Weights:
    """What each source's scores are multiplied by."""

    dense: float
    pyramid: float
    queries: float


@dataclass(frozen=True)
class Model:
    plan: str
    short_side: int
    pre_nms_top: int
    nms: tuple[tuple[float, float], ...]
    weights: Weights | None = None  # None for a model of the dense head alone


PLANS = {
    "default": Plan(
        (32, 64, 64, 96),
        256,
        (200, 380),
        (220, 560),
        (Stage(3000, 0.015, 0.45, 0.55, 1), Stage(12000, 0.012, 0.36, 0.3, 2)),
    ),
    "accurate": Plan((48, 96, 112, 112), 320, (300, 600), (320, 800), (Stage(9000, 0.014, 0.36, 0.3, 1),)),
}

MODELS = {
    "fast": Model("default", 224, 2000, ((0.55, 1.0), (0.75, 0.3), (0.9, 0.05))),
    "default": Model("default", 320, 3000, ((0.7, 1.0), (0.8, 0.6), (0.93, 0.1)), Weights(0.5, 1, 1)),
    "accurate": Model("accurate", 512, 4000, ((0.7, 1.0), (0.8, 0.6), (0.93, 0.1)), Weights(0.5, 1, 1)),
}
