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
class Model:
    plan: str
    short_side: int
    max_side: int
    pre_nms_top: int
    nms: tuple[tuple[float, float], ...]
    # What each dense level counts for beside the queries, in a photo. None for a model of the dense head alone.
    weights: tuple[float, ...] | None = None


PLANS = {
    "default": Plan(
        (32, 64, 64, 96),
        256,
        (200, 380),
        (220, 560),
        (Stage(3000, 0.015, 0.45, 0.55, 1), Stage(12000, 0.012, 0.36, 0.3, 2)),
    ),
    "accurate": Plan((48, 96, 112, 112), 320, (300, 600), (320, 800), (Stage(7000, 0.014, 0.36, 0.3, 1),)),
}

MODELS = {
    "fast": Model("default", 224, 270, 1500, ((0.65, 1.0), (0.8, 0.3), (0.93, 0.05))),
    "default": Model("default", 320, 960, 3000, ((0.7, 1.0), (0.85, 0.54), (0.96, 0.27)), (1, 1, 0.5, 0.2)),
    "accurate": Model("accurate", 512, 1536, 4000, ((0.7, 1.0), (0.85, 0.54), (0.96, 0.27)), (1, 1, 0.5, 0.2)),
}
