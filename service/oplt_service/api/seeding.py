"""`--demo`: gives an empty default model the example set, through its log like any feedback."""

import logging
import time

import orjson

from oplt_service import demo
from oplt_service.errors import SetupError
from oplt_service.events import DEFAULT_MODEL, Configure, Feedback
from oplt_service.replica import Replica

logger = logging.getLogger("oplt.server")


def seed_demo(replica: Replica) -> None:
    """Returns once the examples are learned. A model that has learned anything is left alone."""
    if not replica.serves(DEFAULT_MODEL):
        raise SetupError("--demo fills the model default; add it to --models.")
    follower = replica.follow(DEFAULT_MODEL)
    while not (follower.fault or (follower.ready.is_set() and follower.exists)):
        time.sleep(0.01)
    if follower.fault or follower.model.n_examples or follower.model.n_labels:
        logger.info("Model %s is in use, so no demo examples are added.", DEFAULT_MODEL)
        return
    examples = [example.to_dict() for example in demo.examples()]
    # So few examples make a chart only if each is sampled.
    replica.append(follower, Configure(settings={"sample_every": 1}))
    # One event is whole after any crash, and the key makes a second replica's copy a duplicate.
    position = replica.append(follower, Feedback(orjson.dumps(examples)), key=b"oplt-demo")
    while follower.position < position and not follower.fault:
        time.sleep(0.01)
    learned = follower.model.n_examples
    logger.info("Model %s has learned %d model-labelled demo examples.", DEFAULT_MODEL, learned)
