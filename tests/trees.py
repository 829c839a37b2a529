"""Seeded random couplings, for property tests."""

import numpy as np

import hsb_core as hsb
from hsb_core.data.builtin import LEVELS


def random_coupling(seed):
    rng = np.random.default_rng(seed)
    coarse = rng.permutation(["patch", "inversion", "corruption", "mnist"])[: rng.integers(0, 3)].tolist()
    levels = [*coarse, "cifar10" if "mnist" in coarse or rng.random() < 0.5 else "mnist"]
    levels.sort(key=lambda name: len(LEVELS[name].classes))
    sizes = []
    for name in levels:
        sizes.append(int(rng.integers(sizes[-1] if sizes else 2, min(6, len(LEVELS[name].classes)) + 1)))
    names = [rng.permutation(LEVELS[level].classes)[:size].tolist() for level, size in zip(levels, sizes, strict=True)]
    nodes = [[name] for name in names[-1]]
    for above in names[-2::-1]:
        cuts = [0, *sorted(rng.choice(range(1, len(nodes)), len(above) - 1, replace=False)), len(nodes)]
        nodes = [{name: nodes[a:b]} for name, a, b in zip(above, cuts, cuts[1:], strict=False)]
    return hsb.Coupling(levels, nodes)
