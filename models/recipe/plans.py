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


PLANS = {
    "default": Plan(
        (32, 64, 64, 96),
        256,
        (200, 380),
        (220, 560),
        (Stage(3000, 0.015, 0.45, 0.55, 1), Stage(12000, 0.012, 0.36, 0.3, 2)),
    ),
    "accurate": Plan((48, 96, 128, 128), 320, (300, 600), (320, 800), (Stage(1500, 0.015, 0.45, 0.55, 1),)),
}
