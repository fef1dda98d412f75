"""In a worker: the models that the learner has published, standing in for a replica's."""

import logging
import multiprocessing
import os
import threading
from contextlib import suppress
from multiprocessing.connection import Client, Connection
from multiprocessing.reduction import recv_handle
from typing import NamedTuple

from oplt.data.served import ServedScores
from oplt.model import Model, factory
from oplt_service.config import Config
from oplt_service.events import Limits, Position
from oplt_service.workers.messages import Heartbeat, Published, Taught, Use, Withdrawn

logger = logging.getLogger("oplt.workers")


class MappedModel(NamedTuple):
    """A `ModelView` of a published file, which goes on learning."""

    model: Model
    limits: Limits
    position: Position
    traffic: ServedScores


class Mirror:
    """A `WorkerView`. It outlives the learner."""

    def __init__(self, config: Config, address: str) -> None:
        self.config = config
        self.models: dict[str, MappedModel] = {}
        self.is_ready = False
        self.has_learner = threading.Event()
        """Set while there is one, once it has handed over all its models."""
        self._address = address
        self._used: set[str] = set()
        threading.Thread(target=self._run, name="mirror", daemon=True).start()

    def find(self, name: str) -> MappedModel | None:
        """The learner hears of each use, and so keeps the model loaded and up to date."""
        if model := self.models.get(name):
            self._used.add(name)
        return model

    def _run(self) -> None:
        try:
            while True:
                # The supervisor owns the socket, so this waits for the next learner.
                with Client(self._address) as learner, suppress(ConnectionError, EOFError):
                    name = multiprocessing.current_process().name
                    learner.send((name, os.getpid(), list(self.models)))
                    while True:
                        self._take_message(learner)
                        learner.send(self._take_use())
                self.has_learner.clear()
        except Exception:
            logger.exception("A worker cannot follow the learner, and ends.")
            os._exit(1)

    def _take_use(self) -> Use:
        taken = ((name, one.traffic.take()) for name, one in self.models.items())
        served = {name: counts for name, counts in taken if counts}
        return Use([self._used.pop() for _ in range(len(self._used))], served)

    def _take_message(self, learner: Connection) -> None:
        match learner.recv():
            case Heartbeat(is_ready):
                self.is_ready |= is_ready
                self.has_learner.set()
            case Withdrawn(name):
                self.models.pop(name, None)
            case Taught(name, lessons):
                lessons.teach((held := self.models[name]).model)
                self.models[name] = held._replace(position=lessons.through.position)
            case Published() as published:
                self._map(published, recv_handle(learner))

    def _map(self, published: Published, descriptor: int) -> None:
        # Opened anew, as the processes that were sent one descriptor share its offset.
        with open(descriptor, "rb"), open(f"/proc/self/fd/{descriptor}", "rb") as file:
            held = self.models.get(published.name)
            # A learner that starts while the log is away has only its snapshot.
            if published.has_caught_up or held is None or held.position < published.position:
                model = factory.load(file, mmap=True, check=False)
                traffic = held.traffic if held else ServedScores()
                self.models[published.name] = MappedModel(
                    model, published.limits, published.position, traffic
                )
