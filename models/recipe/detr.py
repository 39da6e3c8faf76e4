"""DETR with a ResNet-50: the teacher, and the source of both models' starting weights.

Written out here, with batch normalisation folded into the convolutions, so that layers can be narrowed and the
whole exported at any image size. Axes: B images, T tokens, Q queries, C channels.
"""

import math
import re
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

REPOSITORY = "facebook/detr-resnet-50"
WIDTH = 256
HEADS = 8
MEAN_BGR = (103.53, 116.28, 123.675)
STD_BGR = (57.375, 57.12, 58.395)


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, inner: int, stride: int, first: bool) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, inner, 1)
        self.conv2 = nn.Conv2d(inner, inner, 3, stride, 1)
        self.conv3 = nn.Conv2d(inner, 4 * inner, 1)
        self.shortcut = nn.Conv2d(inputs, 4 * inner, 1, stride) if first else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.conv3(self.conv2(self.conv1(x).relu_()).relu_()).add_(self.shortcut(x)).relu_()


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(WIDTH, WIDTH) for _ in range(4))

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        q, k, v = (
            x.reshape(x.shape[0], -1, HEADS, WIDTH // HEADS).transpose(1, 2)
            for x in (self.q_proj(query), self.k_proj(key), self.v_proj(value))
        )
        weights = ((q * (WIDTH // HEADS) ** -0.5) @ k.transpose(2, 3)).softmax(-1)
        return self.out_proj((weights @ v).transpose(1, 2).flatten(2))


class Layer(nn.Module):
    """An encoder layer or, with `decodes`, a decoder layer."""

    def __init__(self, decodes: bool) -> None:
        super().__init__()
        self.self_attn, self.self_attn_layer_norm = Attention(), nn.LayerNorm(WIDTH)
        if decodes:
            self.encoder_attn, self.encoder_attn_layer_norm = Attention(), nn.LayerNorm(WIDTH)
        self.fc1, self.fc2 = nn.Linear(WIDTH, 2048), nn.Linear(2048, WIDTH)
        self.final_layer_norm = nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor, position: Tensor, memory: tuple[Tensor, Tensor] | None = None) -> Tensor:
        placed = x + position
        x = self.self_attn_layer_norm(x + self.self_attn(placed, placed, x))
        if memory is not None:
            x = self.encoder_attn_layer_norm(x + self.encoder_attn(x + position, *memory))
        return self.final_layer_norm(x + self.fc2(self.fc1(x).relu()))


def sine_positions(grid: Tensor) -> Tensor:
    """DETR's position code (1, T, C) for a feature map (B, C, H, W)."""
    ones = torch.ones_like(grid[:1, 0], dtype=torch.float32)
    rows, columns = ones.cumsum(1), ones.cumsum(2)
    frequencies = 2 * math.pi / 10000 ** (torch.arange(WIDTH // 2) // 2 * 4 / WIDTH)
    phases = torch.arange(WIDTH // 2) % 2 * (math.pi / 2)
    fractions = (rows / rows[:, -1:], columns / columns[:, :, -1:])
    return torch.cat([(axis.reshape(1, -1, 1) * frequencies + phases).sin() for axis in fractions], 2)


class Trunk(nn.Module):
    """The backbone and the encoder."""

    def __init__(self) -> None:
        super().__init__()
        self.stem: Any = nn.Sequential(nn.Conv2d(3, 64, 7, 2, 3), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1))
        self.stages: Any = nn.ModuleList()
        for inputs, inner, stride, depth in ((64, 64, 1, 3), (256, 128, 2, 4), (512, 256, 2, 6), (1024, 512, 2, 3)):
            rest = (Bottleneck(4 * inner, inner, 1, False) for _ in range(depth - 1))
            self.stages.append(nn.Sequential(Bottleneck(inputs, inner, stride, True), *rest))
        self.projection = nn.Conv2d(2048, WIDTH, 1)
        self.encoder = nn.ModuleList(Layer(False) for _ in range(6))

    def forward(self, images: Tensor) -> list[Tensor]:
        """Maps at strides 8, 16 and 32 from (B, 3, H, W) BGR pixels less MEAN_BGR."""
        fine = self.stages[1](self.stages[0](self.stem(images)))
        middle = self.stages[2](fine)
        coarse = self.projection(self.stages[3](middle))
        tokens, positions = coarse.flatten(2).transpose(1, 2), sine_positions(coarse)
        for layer in self.encoder:
            tokens = layer(tokens, positions)
        return [fine, middle, tokens.transpose(1, 2).reshape(coarse.shape)]


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.queries = nn.Parameter(torch.zeros(100, WIDTH))
        self.layers = nn.ModuleList(Layer(True) for _ in range(6))
        self.layernorm = nn.LayerNorm(WIDTH)
        self.classes = nn.Linear(WIDTH, 92)
        self.boxes = nn.Sequential(
            nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 4)
        )

    def forward(self, encoded: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each query's features (B, Q, C), corners (B, Q, 4) as fractions of the image, and object logit (B, Q)."""
        tokens = encoded.flatten(2).transpose(1, 2)
        memory = (tokens + sine_positions(encoded), tokens)
        x = torch.zeros(len(tokens), *self.queries.shape)
        for layer in self.layers:
            x = layer(x, self.queries, memory)
        with torch.autocast("cpu", enabled=False):
            x = self.layernorm(x.float())
            boxes = self.boxes(x).sigmoid()
            centres, halves = boxes[..., :2], boxes[..., 2:] / 2
            classes = self.classes(x)
            logits = classes[..., :-1].logsumexp(-1) - classes[..., -1]
            return x, torch.cat([centres - halves, centres + halves], -1), logits


def load_teacher() -> tuple[Trunk, Decoder]:
    published = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    resnet = "model.backbone.conv_encoder.model."

    def fold(target: nn.Module, conv: str, norm: str) -> None:
        conv, norm = resnet + conv, resnet + norm
        gain = published[f"{norm}.weight"] / (published[f"{norm}.running_var"] + 1e-5).sqrt()
        bias = published[f"{norm}.bias"] - gain * published[f"{norm}.running_mean"]
        target.load_state_dict({"weight": published[f"{conv}.weight"] * gain.view(-1, 1, 1, 1), "bias": bias})

    def copy(target: nn.Module, prefix: str) -> None:
        found = (re.fullmatch(re.escape(prefix) + r"\.(.*)", name) for name in published)
        target.load_state_dict({match[1]: published[match[0]] for match in found if match})

    trunk, decoder = Trunk(), Decoder()
    fold(trunk.stem[0], "conv1", "bn1")
    trunk.stem[0].weight.data = trunk.stem[0].weight.data.flip(1) / torch.tensor(STD_BGR).view(1, 3, 1, 1)
    for number, stage in enumerate(trunk.stages, 1):
        fold(stage[0].shortcut, f"layer{number}.0.downsample.0", f"layer{number}.0.downsample.1")
        for index, block in enumerate(stage):
            for k, conv in enumerate((block.conv1, block.conv2, block.conv3), 1):
                fold(conv, f"layer{number}.{index}.conv{k}", f"layer{number}.{index}.bn{k}")
    copy(trunk.projection, "model.input_projection")
    copy(trunk.encoder, "model.encoder.layers")
    copy(decoder.layers, "model.decoder.layers")
    copy(decoder.layernorm, "model.decoder.layernorm")
    copy(decoder.classes, "class_labels_classifier")
    for index in range(3):
        copy(decoder.boxes[2 * index], f"bbox_predictor.layers.{index}")
    decoder.queries.data = published["model.query_position_embeddings.weight"]
    return trunk.eval().requires_grad_(False), decoder.eval().requires_grad_(False)
