"""Settles an image run's recipe: the defaults that its model, optimiser and method bring, and what cannot be mixed."""

from collections.abc import Mapping
from typing import Any

from hsb_core.data.coupling import Coupling
from hsb_core.data.imageset import image_shape, tile_size
from hsb_core.errors import HSBError
from hsb_core.runs.image_training import Model
from hsb_core.settings import WIDTHS, Recipe, hub_name

OF_METHODS: dict[object, dict[str, Any]] = {
    "reweight": {"strength": 1.0},
    "groupdro": {"strength": 0.01},
    "jtt": {"strength": 20.0, "first_epochs": 1},
    "spectral": {"strength": 0.1, "weight_decay": 0.0},
    "mixup": {"strength": 0.2},
}
OF_ADAMW = {"lr": 1e-3, "weight_decay": 0.01}
OF_PRETRAINED = {"layout": "square", "optimizer": "adamw"}
PRETRAINED_SIDE = 224  # the usual input; a network's own is known only after its download
FINE_TUNING_RATES = {"adamw": 3e-5, "sgd": 1e-3}  # a rate for new weights would undo the pretraining


def settle(
    tree: Coupling, model: Model, profile: str, overrides: Mapping[str, Any] | None
) -> tuple[Recipe, dict[str, Any]]:
    """The recipe, and the defaults that it has for what was not set."""
    defaults = tree.defaults(profile)
    if hub_name(model):
        defaults |= OF_PRETRAINED | ({"image_size": tile_size(tree, PRETRAINED_SIDE)} if tree.has_own_images else {})
    elif isinstance(model, str):
        defaults["width"] = WIDTHS[model][profile]
    chosen = Recipe.checked(defaults, tree.settings, overrides)
    defaults |= (OF_ADAMW if chosen.optimizer == "adamw" else {}) | OF_METHODS.get(chosen.method, {})
    if hub_name(model) and not chosen.freeze:
        defaults["lr"] = FINE_TUNING_RATES[chosen.optimizer]
    recipe = Recipe.checked(defaults, tree.settings, overrides)
    _require_fitting_model(tree, model, recipe)
    _require_fitting_method(tree, recipe)
    return recipe, defaults


def _require_fitting_model(tree: Coupling, model: Model, recipe: Recipe) -> None:
    pretrained = bool(hub_name(model))
    if (callable(model) or pretrained) != (recipe.width is None):
        raise HSBError("Setting 'width' must be a number for a built-in model, and left out for any other.")
    if recipe.freeze and not pretrained:
        raise HSBError("Setting 'freeze' needs a pretrained network: use a model such as hf:facebook/dinov2-small.")
    if recipe.freeze and (recipe.augment != "none" or recipe.method == "mixup"):
        raise HSBError("With 'freeze' each image's features are computed once, so it cannot be cropped or mixed.")
    if pretrained and image_shape(tree, recipe)[0] != 3:
        raise HSBError("A pretrained network takes RGB images: set layout to square or stacked.")


def _require_fitting_method(tree: Coupling, recipe: Recipe) -> None:
    method = recipe.method
    if isinstance(method, type):
        from hsb_core.training.remedies import Remedy

        if not issubclass(method, Remedy):
            raise HSBError(f"Method {method.__name__} must be a subclass of hsb.Remedy.")
    elif method != "erm" and method not in OF_METHODS:
        raise HSBError(f"Method {method!r} is only a name: pass the class itself, in the run's overrides.")
    else:
        for name in ("strength", "first_epochs"):
            needed = name in OF_METHODS.get(method, {})
            if needed != (getattr(recipe, name) is not None):
                raise HSBError(f"Method {method} {'needs a number for' if needed else 'has no'} setting {name!r}.")
    if method in ("reweight", "groupdro") and not recipe.leak and len(tree.groups()) > 1:
        raise HSBError(
            f"Method {method} gives weight to examples that go against the cue, and with no leak there are none: set "
            "leak, for example to 0.05."
        )
    if recipe.select != "last" and not recipe.validation:
        raise HSBError("Selecting by the worst group needs a validation set: set validation, for example to 0.1.")
