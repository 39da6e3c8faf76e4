"""Narrows DETR without gradients: drop the channels that the others predict best, then refit by least squares.

Each layer is refitted from the narrowed network's own activations to the full network's outputs, so it also makes up
for the error of the layers before it.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .detr import Bottleneck, Decoder, Layer, Trunk

# Enough to fit a few thousand inputs; the early stages have a hundred times as many locations.
MAX_ROWS_AN_IMAGE = 600
RIDGE = 1e-3
Weighted = nn.Conv2d | nn.Linear


def rows(x: Tensor, layer: Weighted | None = None) -> Tensor:
    """A fixed sample (N, C) of a map (1, C, H, W) or tokens (1, T, C); as `layer` sees them, if it is given."""
    if x.dim() == 4:
        if isinstance(layer, nn.Conv2d):
            x = F.unfold(x, layer.kernel_size, padding=layer.kernel_size[0] // 2, stride=layer.stride)
        x = x.flatten(2).transpose(1, 2)
    order = torch.randperm(x.shape[1], generator=torch.Generator().manual_seed(0))
    return x[0, order[:MAX_ROWS_AN_IMAGE]]


def choose_channels(activations: Sequence[Tensor], readers: Sequence[Weighted], keep: int) -> Tensor:
    """Indices (keep,) of the channels whose loss would hurt the layers that read them most."""
    samples = torch.cat([rows(x) for x in activations])
    if keep >= samples.shape[1]:
        return torch.arange(samples.shape[1])
    covariance = torch.cov(samples.T).double()
    covariance += 1e-4 * covariance.diag().mean() * torch.eye(len(covariance))
    inverse = covariance.inverse()
    weights = torch.cat([layer.weight.transpose(0, 1).flatten(1) for layer in readers], 1).double()
    use = weights @ weights.T
    alive = torch.ones(len(use), dtype=torch.bool)
    for _ in range(len(use) - keep):
        dropped = int((use.diag() / inverse.diag()).masked_fill(~alive, torch.inf).argmin())
        share = inverse[dropped] / inverse[dropped, dropped]
        # The remaining channels take over the dropped one's weights.
        handed = use[dropped] - share * use[dropped, dropped] / 2
        use.addr_(share, handed, alpha=-1).addr_(handed, share, alpha=-1)
        inverse.addr_(share, inverse[dropped].clone(), alpha=-1)
        alive[dropped] = False
    return alive.nonzero()[:, 0]


def set_weights(layer: Weighted, weight: Tensor, bias: Tensor) -> None:
    layer.weight, layer.bias = nn.Parameter(weight.contiguous(), False), nn.Parameter(bias.clone(), False)


def keep_outputs(layer: Weighted, channels: Tensor) -> None:
    assert layer.bias is not None
    set_weights(layer, layer.weight[channels], layer.bias[channels])


def refit(layer: Weighted, channels: Tensor, inputs: Iterable[Tensor], targets: Iterable[Tensor]) -> None:
    """Makes `layer` read only `channels` and give `targets`, staying near its old weights where the data is silent."""
    prior = layer.weight[:, channels]
    x, y = torch.cat([rows(x, layer) for x in inputs]), torch.cat([rows(y) for y in targets])
    x_mean, y_mean = x.mean(0), y.mean(0)
    x -= x_mean
    gram = (x.T @ x).double()
    ridge = RIDGE * (gram.diag() + gram.diag().mean())
    wanted = (x.T @ y).double() + ridge[:, None] * prior.flatten(1).T
    weight = torch.linalg.solve(gram + ridge.diag(), wanted).T.float()
    set_weights(layer, weight.reshape(prior.shape), y_mean - weight @ x_mean)


def slim_block(
    block: Bottleneck, full: list[Tensor], narrow: list[Tensor], inputs: Tensor, inner: int, outputs: Tensor
) -> tuple[list[Tensor], list[Tensor]]:
    """Narrows one block in place. Returns its outputs in the full and in the narrowed network."""
    first = [block.conv1(x) for x in full]
    second = [block.conv2(x.relu()) for x in first]
    sums = [block.conv3(x.relu()) + block.shortcut(source) for x, source in zip(second, full, strict=True)]
    kept1 = choose_channels([x.relu() for x in first], [block.conv2], inner)
    kept2 = choose_channels([x.relu() for x in second], [block.conv3], inner)
    for layer, channels in ((block.conv1, kept1), (block.conv2, kept2), (block.conv3, outputs)):
        keep_outputs(layer, channels)
    if isinstance(block.shortcut, nn.Conv2d):
        keep_outputs(block.shortcut, outputs)
        refit(block.shortcut, inputs, narrow, [block.shortcut(x) for x in full])
    refit(block.conv1, inputs, narrow, (x[:, kept1] for x in first))
    hidden = [block.conv1(x).relu_() for x in narrow]
    refit(block.conv2, kept1, hidden, (x[:, kept2] for x in second))
    residuals = (total[:, outputs] - block.shortcut(x) for total, x in zip(sums, narrow, strict=True))
    refit(block.conv3, kept2, (block.conv2(x).relu_() for x in hidden), residuals)
    return [x.relu_() for x in sums], [block(x) for x in narrow]


def slim_backbone(trunk: Trunk, images: Sequence[Tensor], inner: Sequence[int], outer: Sequence[int]) -> None:
    """Narrows each stage to `inner` channels inside its blocks and `outer` between them."""
    full = narrow = [trunk.stem(image) for image in images]
    channels = torch.arange(full[0].shape[1])
    for index, stage in enumerate(trunk.stages):
        last = index == len(trunk.stages) - 1
        following = None if last else trunk.stages[index + 1][0]
        readers = [trunk.projection] if following is None else [following.conv1, following.shortcut]
        readers += [block.conv1 for block in stage[1:]]
        outputs = choose_channels([stage(x) for x in full], readers, outer[index])
        for block in stage:
            full, narrow = slim_block(block, full, narrow, channels, inner[index], outputs)
            channels = outputs
    refit(trunk.projection, channels, narrow, [trunk.projection(x) for x in full])


def slim_feed_forwards(trunk: Trunk, decoder: Decoder, images: Sequence[Tensor], hidden: int) -> None:
    """Narrows every transformer layer's 2,048 hidden units to `hidden`."""
    seen: dict[Layer, list[Tensor]] = {layer: [] for layer in (*trunk.encoder, *decoder.layers)}
    hooks = [
        layer.fc1.register_forward_pre_hook(lambda _, inputs, into=into: into.append(inputs[0]))
        for layer, into in seen.items()
    ]
    for image in images:
        decoder(trunk(image)[-1])
    for hook in hooks:
        hook.remove()
    for layer, inputs in seen.items():
        units = [layer.fc1(x).relu_() for x in inputs]
        kept = choose_channels(units, [layer.fc2], hidden)
        keep_outputs(layer.fc1, kept)
        refit(layer.fc2, kept, (x[..., kept] for x in units), [layer.fc2(x) for x in units])
