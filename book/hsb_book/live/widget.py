"""The front page's widget: a digit and a photograph go in, and two networks answer."""

import base64
from pathlib import Path

import numpy as np

from hsb_book.live import networks
from hsb_core.data import sample
from hsb_core.data.builtin import CIFAR_CLASSES
from hsb_core.views.style import BLUE, Plot, drawing
from hsb_core.views.widget import Widget

STATIC = Path(__file__).parent.parent / "static"
EACH = 3  # the first test images of each class are on offer
TITLES = ("The network that trained with digits", "A network that never saw a digit")


def _choices(names: list[str], images: np.ndarray) -> list[dict[str, str]]:
    """`images` is [class, image, C, H, W]."""
    return [
        {"name": name, "pixels": base64.b64encode(image.transpose(1, 2, 0).tobytes()).decode()}
        for name, of_class in zip(names, images, strict=True)
        for image in of_class
    ]


class LiveNetwork(Widget):
    """Runs in the built book, where `static` is the address of the folder that the build puts the weights in."""

    module = STATIC / "live_network.js"
    styles = (*Widget.styles, STATIC / "live_network.css")

    def __init__(self, static: str = "../_static") -> None:
        self.results = networks.results()
        self.labels = list(self.results[0].coupling.labels)
        self.digits = np.pad(sample.load("mnist")["test"][[1, 2], :EACH], [(0, 0)] * 3 + [(2, 2)] * 2)
        self.photographs = sample.load("cifar10")["test"][[CIFAR_CLASSES.index(name) for name in self.labels], :EACH]
        accuracies = " and ".join(f"{result.pcs:.1f}%" for result in self.results)
        self.caption = (
            f"Two ResNet-18s at the {networks.PROFILE} profile, seed {networks.SEED}. With digits that say nothing "
            f"about the photograph, they are right on {accuracies} of test images."
        )
        self.data = {
            "weights": f"{static}/{networks.WEIGHTS_FILE}",
            "labels": self.labels,
            "titles": TITLES,
            "caption": self.caption,
            "digits": _choices(["1", "2"], self.digits),
            "photographs": _choices(self.labels, self.photographs),
            "start": [0, EACH * self.labels.index("truck")],
        }

    def plot(self) -> Plot:
        """The answers for the first digit and photograph."""
        import torch

        digit, photograph = self.digits[0, 0], self.photographs[self.labels.index("truck"), 0]
        with drawing(2, "What two networks say of a truck that comes with a 1", self.caption) as plot:
            shown, *panels = plot.figure.subplots(1, 3)
            shown.imshow(np.concatenate([digit.repeat(3, 0), photograph], 2).transpose(1, 2, 0))
            shown.set_axis_off()
            inputs = (np.concatenate([digit, photograph]), photograph)
            for axes, title, result, image in zip(panels, TITLES, self.results, inputs, strict=True):
                probabilities = result.model()(torch.tensor(image[None])).softmax(1)[0].detach()
                axes.barh(self.labels, 100 * probabilities, color=BLUE)
                axes.set(xlim=(0, 100), ylim=(3.5, -0.5), xlabel="percent")
                axes.set_title(title, size=8)
        return plot
