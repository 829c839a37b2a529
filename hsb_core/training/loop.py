"""The training loop for images, on any device."""

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hsb_core.data.imageset import ImageSet
from hsb_core.errors import diverged
from hsb_core.spec import Recipe, stream
from hsb_core.training.cpu import threads
from hsb_core.training.hardware import Hardware
from hsb_core.training.models import Network, seeded
from hsb_core.training.step import Step, backward

MONITOR_POINTS = 12
CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 100 * 32**2, 2048 * 32**2  # in evaluation
Arrays = dict[str, np.ndarray]
Value = TypeVar("Value")


def evaluate(network: Network, examples: ImageSet, hardware: Hardware, read: Callable[[Tensor], Value]) -> list[Value]:
    """`read` of each batch's logits, in eval mode. A test set is never whole in memory.

    On a CPU a built-in network takes several batches at once, so `read` is called on the thread that had the batch.
    """

    def one(images: np.ndarray) -> Value:
        with torch.no_grad(), hardware.autocast():
            return read(network(torch.from_numpy(images).to(hardware.device)))

    on_cpu = hardware.device.type == "cpu"
    size = max(8, (CPU_BATCH_PIXELS if on_cpu else GPU_BATCH_PIXELS) // math.prod(examples.shape[1:]))
    at_once, values = threads.MOST_PARTS if on_cpu and network.built_in else 1, []
    network.eval()
    for group in examples.chunks(size * at_once):
        values += threads.share(one, [batch.images for batch in group.chunks(size)])
    return values


def predict(network: Network, examples: ImageSet, hardware: Hardware) -> np.ndarray:
    labels = torch.cat(evaluate(network, examples, hardware, lambda x: x.argmax(1).where(x.isfinite().all(1), -1)))
    if (labels < 0).any():
        raise diverged("in the model's outputs")
    return labels.cpu().numpy()


def weights(network: Network) -> Arrays:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: Network, arrays: Arrays) -> None:
    network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})


class Trainer:
    """Trains an epoch at a time. Between epochs, `state()` is all that a resumed run needs."""

    def __init__(
        self, network: Network, train: ImageSet, monitor: ImageSet, recipe: Recipe, seed: int, hardware: Hardware
    ) -> None:
        self.monitor, self.recipe, self.seed, self.hardware = monitor, recipe, seed, hardware
        network.standardise(train.images)
        self.network = network.to(hardware.device)
        self.images = torch.from_numpy(train.images).to(hardware.device)  # uint8 [N, C, H, W]
        self.labels = torch.tensor(train.labels, device=hardware.device)
        self.totals = torch.zeros(2, device=hardware.device)  # this epoch's summed loss and right answers
        self.used = len(train) - (len(train) % recipe.batch_size == 1)  # batch norm cannot take one example
        self.steps_per_epoch = -(-self.used // recipe.batch_size)
        self.total_steps = recipe.epochs * self.steps_per_epoch
        self.monitor_steps = np.unique(np.geomspace(1, self.total_steps, MONITOR_POINTS).round().astype(int))
        self.history: dict[str, list] = {"loss": [], "accuracy": [], "monitor_counts": []}
        self.step = Step(
            [p for p in network.parameters() if p.requires_grad],
            lr=recipe.lr,
            momentum=recipe.momentum,
            weight_decay=recipe.weight_decay,
            graph=hardware.graphs and network.built_in,
            also_changed=[*network.buffers(), self.totals],
        )

    @property
    def epoch(self) -> int:
        """Epochs finished."""
        return len(self.history["loss"])

    def gradients(self, indices: Tensor) -> list[Tensor | None]:
        labels = self.labels[indices]
        with torch.enable_grad(), self.hardware.autocast():
            logits = self.network(self.images.index_select(0, indices)).float()  # [batch, label]
            loss = F.cross_entropy(logits, labels)
        self.totals += torch.stack([loss.detach() * len(indices), (logits.argmax(1) == labels).sum()])
        return backward(loss, self.step.parameters)

    def run_epoch(self) -> Iterator[int]:
        """Train for one epoch, yielding the number of steps taken in all after each."""
        recipe, epoch, device = self.recipe, self.epoch, self.hardware.device
        order = stream(self.seed, "order", epoch).permutation(len(self.labels))[: self.used]
        self.step.set_lr(recipe.lr * 0.1 ** (3 * epoch // recipe.epochs))
        self.totals.zero_()
        self.network.train()
        with seeded(stream(self.seed, "dropout", epoch), device):
            batches = torch.from_numpy(order).to(device).split(recipe.batch_size)
            for step, indices in enumerate(batches, start=epoch * self.steps_per_epoch + 1):
                self.step(self.gradients, indices)
                if step in self.monitor_steps:
                    predictions = predict(self.network, self.monitor, self.hardware)
                    self.history["monitor_counts"].append(self.monitor.count(predictions))
                    self.network.train()
                yield step
        loss, right = self.totals.tolist()
        if not np.isfinite(loss):
            raise diverged(f"in epoch {epoch + 1}")
        self.history["loss"].append(loss / self.used)
        self.history["accuracy"].append(100 * right / self.used)

    def state(self) -> Arrays:
        velocities = {f"velocity/{i}": v.cpu().numpy().copy() for i, v in enumerate(self.step.velocities)}
        return weights(self.network) | velocities | {f"history/{k}": np.array(v) for k, v in self.history.items()}

    def restore(self, state: Arrays) -> None:
        load_weights(self.network, state)
        for i, velocity in enumerate(self.step.velocities):
            velocity.copy_(torch.tensor(state[f"velocity/{i}"]))
        self.history = {name: list(state[f"history/{name}"]) for name in self.history}
