"""The training loop: AdamW, bfloat16, one cycle, and a running average of the weights."""

import time
from pathlib import Path
from typing import Any

import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from .losses import dense_loss, query_loss
from .network import Network
from .plans import Plan
from .views import Sample, epoch_batches

BATCH_SIZE = 8
WARM_UP_STEPS = 150


def parameter_groups(network: Network, tune_detr: bool) -> list[dict[str, Any]]:
    groups: list[dict[str, Any]] = [
        {"params": list(network.dense_head.parameters()), "lr": 2e-3, "weight_decay": 0.05},
        {"params": list(network.query_head.parameters()), "lr": 5e-4},
    ]
    if tune_detr:
        trunk = network.trunk
        groups.append({"params": [*trunk.encoder.parameters(), *network.decoder.parameters()], "lr": 8e-5})
        for layer in (*trunk.stages[2:].modules(), trunk.projection):
            if isinstance(layer, torch.nn.Conv2d):
                # Folding the normalisation in left each layer's weights at a scale of their own.
                groups.append({"params": list(layer.parameters()), "lr": 1.5e-3 * float(layer.weight.detach().std())})
    for group in groups:
        for parameter in group["params"]:
            parameter.requires_grad_()
    return groups


def train(network: Network, samples: list[Sample], plan: Plan, checkpoint: Path) -> Network:
    """Returns the averaged network. Saves `checkpoint` after each epoch, and goes on from it if it exists."""
    network = network.to(memory_format=torch.channels_last).train()
    optimizer = torch.optim.AdamW(parameter_groups(network, plan.tune_detr), weight_decay=1e-4, fused=True)
    steps = plan.epochs * (len(samples) // BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARM_UP_STEPS, 1, 0.02 + 1.6 * (1 - step / steps))
    )
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(1 - 100 / max(steps, 200)), use_buffers=True)
    parts: dict[str, Any] = {"network": network, "optimizer": optimizer, "schedule": schedule, "average": average}
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        done = saved["epochs"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    for epoch in range(done, plan.epochs):
        started, losses = time.monotonic(), []
        for step, (images, objects) in enumerate(epoch_batches(samples, BATCH_SIZE, plan.short_side, epoch), 1):
            with torch.autocast("cpu", torch.bfloat16):
                queries, levels = network(images)
            extent = torch.tensor(images.shape[2:0:-1] * 2)
            loss = torch.stack([query_loss(queries, objects, extent), dense_loss(levels, objects)])
            loss = loss / max(1.0, sum(float(labelled[:, 4].sum()) for labelled in objects))
            loss.sum().backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            if step % 4 == 0:
                average.update_parameters(network)
            losses.append(loss.detach())
            if step % 25 == 0:
                query, dense = torch.stack(losses[-25:]).mean(0)
                rate = step * BATCH_SIZE / (time.monotonic() - started)
                print(f"epoch {epoch} step {step}: query {query:.3f} dense {dense:.3f}, {rate:.1f}/s", flush=True)
        state = {name: part.state_dict() for name, part in parts.items()}
        torch.save({"epochs": epoch + 1, **state}, checkpoint.with_suffix(".part"))
        checkpoint.with_suffix(".part").replace(checkpoint)
    network.load_state_dict(average.module.state_dict())
    return network.eval()
