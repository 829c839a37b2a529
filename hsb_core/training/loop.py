"""The training loop for images, on any device."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from hsb_core.data.imageset import ImageSet
from hsb_core.errors import diverged
from hsb_core.metrics.scores import Score
from hsb_core.settings import Recipe, stream
from hsb_core.training.augmentation import Augmentation
from hsb_core.training.evaluation import predict
from hsb_core.training.hardware import Hardware
from hsb_core.training.network import Arrays, Network, as_arrays, load, seeded
from hsb_core.training.remedies import Remedy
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
    remedy: Remedy | None = None,
    validation: ImageSet | None = None,
) -> Arrays:
    """Train `network` in place. Returns each epoch's loss and accuracy, and the monitor set's counts at a few steps.

    Given `validation`, the network ends with the weights of the last epoch that did best on its worst group.
    """
    device = hardware.device
    network.standardise(examples.images)
    network.move_to(device)
    method, augment = (remedy or Remedy(examples)).to(device), Augmentation(examples, device)
    images = torch.from_numpy(examples.images).to(device)  # uint8 [example, C, H, W]
    totals = torch.zeros(2, device=device)  # this epoch's summed loss and right answers
    parameters: list[Tensor] = [p for p in (*network.parameters(), *method.parameters()) if p.requires_grad]

    def gradients(batch: Tensor) -> list[Tensor | None]:
        """On CUDA this runs inside a graph: it may not wait for the host, and its Python runs only once."""
        x = network.standardised(augment(images.index_select(0, batch), batch))
        with torch.enable_grad(), hardware.autocast():
            loss, logits = method(network.body, x, batch)
        totals.add_(torch.stack([loss.detach() * len(batch), (logits.argmax(1) == method.labels[batch]).sum()]))
        return backward(loss, parameters)

    graph = hardware.graphs and network.built_in and method.graph  # a graph would freeze a user's Python logic
    step = Step(parameters, recipe, graph, [*network.buffers(), *method.buffers(), totals], recipe.optimizer)
    history: dict[str, list] = {"loss": [], "accuracy": [], "monitor_counts": []}
    best: dict[str, Tensor] = {}
    if validation:
        history["worst_group"] = []
        best = {name: tensor.clone() for name, tensor in network.state_dict(prefix="best/").items()}

    def tensors() -> dict[str, Tensor]:
        return network.state_dict() | method.state_dict(prefix="remedy/") | step.kept | best

    def state() -> Arrays:
        return as_arrays(tensors()) | {f"history/{name}": np.array(values) for name, values in history.items()}

    if checkpoints and (saved := checkpoints.resume()):
        load(tensors(), saved)
        history = {name: list(saved[f"history/{name}"]) for name in history}

    used = len(examples) - (len(examples) % recipe.batch_size == 1)  # batch norm cannot take one example
    steps_per_epoch = -(-used // recipe.batch_size)
    total = recipe.epochs * steps_per_epoch
    monitor_steps = np.unique(np.geomspace(1, total, MONITOR_POINTS).round().astype(int))

    for epoch in range(len(history["loss"]), recipe.epochs):
        order = torch.from_numpy(method.start_epoch(stream(seed, "order", epoch))[:used]).to(device)
        augment.start_epoch(stream(seed, "augment", epoch))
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
        if validation:
            counts = validation.count(predict(network, validation, hardware))
            history["worst_group"].append(Score(validation.coupling, counts).worst_group)
            if history["worst_group"][-1] == max(history["worst_group"]):
                load(best, network.state_dict(prefix="best/"))
        if checkpoints:
            checkpoints.offer(state)
    if validation:
        load(network.state_dict(prefix="best/"), best)
    return {name: np.array(values) for name, values in history.items()} | {"monitor_steps": monitor_steps}
