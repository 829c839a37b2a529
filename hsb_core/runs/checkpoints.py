"""Saves a run's state now and then, and keeps its provenance across interruptions."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hsb_core.environment import say
from hsb_core.errors import HSBError
from hsb_core.runs import store
from hsb_core.runs.provenance import provenance
from hsb_core.runs.store import Arrays

MIN_INTERVAL = 2.0  # seconds
RETRY_AFTER = 600.0  # seconds, when one could not be written
MAX_OVERHEAD = 0.02  # share of the run's time that saving may take


class Checkpoints:
    def __init__(self, path: Path, hardware: dict[str, Any], runs_at_once: int = 1) -> None:
        self.path, self.hardware, self.overhead = path, hardware, MAX_OVERHEAD / runs_at_once
        self.started = time.perf_counter()
        self.due = self.started + MIN_INTERVAL
        self.earlier: list[dict[str, Any]] = []  # the hardware of each interrupted part

    def resume(self) -> Arrays | None:
        if not self.path.exists():
            return None
        saved = store.read(self.path)
        self.started -= saved.meta["seconds"]
        self.earlier = saved.meta["parts"]
        return saved.arrays

    def offer(self, state: Callable[[], Arrays]) -> None:
        """Save `state()` if enough time has passed."""
        now = time.perf_counter()
        if now >= self.due:
            meta = {"seconds": now - self.started, "parts": [*self.earlier, self.hardware]}
            try:
                store.write(self.path, meta, state(), compress=False)
                self.due = now + max(MIN_INTERVAL, (time.perf_counter() - now) / self.overhead)
            except HSBError as error:
                say(f"Training goes on without a checkpoint. {error}")
                self.due = now + RETRY_AFTER

    def provenance(self) -> dict[str, Any]:
        resumed = {"resumed_after": self.earlier} if self.earlier else {}
        return provenance(self.hardware | resumed, time.perf_counter() - self.started)
