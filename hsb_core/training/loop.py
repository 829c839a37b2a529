"""The training loop for images, on any device."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hsb_core.data.imageset import ImageSet
from hsb_core.errors import diverged
from hsb_core.settings import Recipe, stream
from hsb_core.training.evaluation import predict
from hsb_core.training.hardware import Hardware
from hsb_core.training.models import Arrays, Network, seeded
from hsb_core.training.step import Step, backward

MONITOR_POINTS = 12


class Checkpoints(Protocol):
    def resume(self) -> Arrays | None: ...
    def offer(self, state: Callable[[], Arrays]) -> None: ...


def train(
    network: Network,
    examples: ImageSet,
    recipe: Recipe,
    seed: int,
    hardware: Hardware,
    monitor: ImageSet | None = None,
    checkpoints: Checkpoints | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Arrays:
    """Train `network` in place. Returns each epoch's loss and accuracy, and the monitor set's counts at a few steps."""
    device = hardware.device
    network.standardise(examples.images)
    network.move_to(device)
    images = torch.from_numpy(examples.images).to(device)  # uint8 [example, C, H, W]
    labels = torch.tensor(examples.labels, device=device)
    totals = torch.zeros(2, device=device)  # this epoch's summed loss and right answers
    parameters: list[Tensor] = [p for p in network.parameters() if p.requires_grad]

    def gradients(batch: Tensor) -> list[Tensor | None]:
        """On CUDA this runs inside a graph: it may not wait for the host, and its Python runs only once."""
        y = labels[batch]
        with torch.enable_grad(), hardware.autocast():
            logits = network(images.index_select(0, batch)).float()
            loss = F.cross_entropy(logits, y)
        totals.add_(torch.stack([loss.detach() * len(batch), (logits.argmax(1) == y).sum()]))
        return backward(loss, parameters)

    graph = hardware.graphs and network.built_in  # a graph would freeze the Python logic of a user's model
    step = Step(parameters, recipe, graph, also_changed=[*network.buffers(), totals])
    history: dict[str, list] = {"loss": [], "accuracy": [], "monitor_counts": []}

    def state() -> Arrays:
        return network.weights() | step.momenta() | {f"history/{k}": np.array(v) for k, v in history.items()}

    if checkpoints and (saved := checkpoints.resume()):
        network.load_weights(saved)
        step.load_momenta(saved)
        history = {name: list(saved[f"history/{name}"]) for name in history}

    used = len(examples) - (len(examples) % recipe.batch_size == 1)  # batch norm cannot take one example
    steps_per_epoch = -(-used // recipe.batch_size)
    total = recipe.epochs * steps_per_epoch
    monitor_steps = np.unique(np.geomspace(1, total, MONITOR_POINTS).round().astype(int))

    for epoch in range(len(history["loss"]), recipe.epochs):
        order = torch.from_numpy(stream(seed, "order", epoch).permutation(len(examples))[:used]).to(device)
        step.set_lr(recipe.lr * 0.1 ** (3 * epoch // recipe.epochs))
        totals.zero_()
        network.train()
        with seeded(stream(seed, "dropout", epoch), device):
            for done, batch in enumerate(order.split(recipe.batch_size), start=epoch * steps_per_epoch + 1):
                step(gradients, batch)
                if monitor and done in monitor_steps:
                    history["monitor_counts"].append(monitor.count(predict(network, monitor, hardware)))
                    network.train()
                progress(done, total)
        loss, right = totals.tolist()
        if not np.isfinite(loss):
            raise diverged(f"in epoch {epoch + 1}")
        history["loss"].append(loss / used)
        history["accuracy"].append(100 * right / used)
        if checkpoints:
            checkpoints.offer(state)
    return {name: np.array(values) for name, values in history.items()} | {"monitor_steps": monitor_steps}
