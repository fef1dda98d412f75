"""Ranking labels."""

from typing import Any, Unpack

from oplt_service.client import batches
from oplt_service.client.calls import _Calls
from oplt_service.client.records import (
    Input,
    Prediction,
    RankOptions,
    read_prediction,
)


class _Predictions(_Calls):
    def predict(self, input: Input, /, **options: Unpack[RankOptions]) -> Prediction:
        """Rank labels for one input.

        Args:
            input: A text, an `Example`, a dict as `OPLT` takes it, or one with `text` and
                `features`.
            **options: Any of those below.
            k: The most labels to give.
            threshold: The lowest score to give.
            include: Rank only these labels.
            exclude: Never give these labels.
            known: Labels that the input already has. It gets the best of the others.
            select: The best set by `f1`, `jaccard` or `hamming`; or `rare` labels first.
            language: That of the labels' names, where the vocabulary has it.
            explain: Add each label's weightiest features, and its path in the tree.
            remember: Keep the input, so that feedback can name it by `prediction_id`.
            after: A position that the model must have learned before it answers.
            timeout: The seconds to wait for `after`.

        Returns:
            The labels, best first.

        Raises:
            ServiceError: `unavailable` if `after` is not reached in time.

        >>> [scored.label for scored in client.predict("rye starter", k=1).labels]
        ['bread']
        """
        reply = self._call("POST", "/predict", batches.request_input(input) | dict(options))
        return read_prediction(reply, reply["position"])

    def predict_batch(self, inputs: Any, **options: Unpack[RankOptions]) -> list[Prediction]:
        """Rank labels for many inputs, in as many requests as the limits call for.

        Args:
            inputs: Each as `predict` takes it, or a Series, a data frame or a matrix. A dict with
                `text` may also hold its own `known`.
            **options: Those of `predict`.

        Returns:
            A prediction for each input, in order.

        Raises:
            InputError: `inputs` is one input and not a collection.

        >>> [one.labels[0].label for one in client.predict_batch(["rye", "icing"])]
        ['bread', 'cake']
        """

        def send(start: int, part: list[Any]) -> list[Prediction]:
            reply = self._call("POST", "/predict-batch", {"inputs": part, **options})
            return [read_prediction(result, reply["position"]) for result in reply["results"]]

        parts = batches.in_parts(batches.request_inputs(inputs), send)
        return [prediction for _, part in parts for prediction in part]
