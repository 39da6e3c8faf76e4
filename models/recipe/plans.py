"""What sets the two bundled models apart."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    short_side: int
    # Channels inside and between the blocks of each backbone stage; None keeps the whole ResNet-50.
    backbone: tuple[tuple[int, ...], tuple[int, ...]] | None
    feed_forward_width: int
    decoder_layers: int
    dense_width: int
    tune_detr: bool
    epochs: int


PLANS = {
    "default": Plan(320, ((32, 80, 160, 256), (128, 384, 768, 1024)), 384, 3, 64, tune_detr=True, epochs=16),
    "accurate": Plan(448, None, 640, 6, 96, tune_detr=False, epochs=2),
}
