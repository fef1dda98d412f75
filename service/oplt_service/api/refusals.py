"""Notices refused feedback by its replies, so that no cause can be missed."""

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oplt_service.errors import BehindError, UnavailableError
from oplt_service.replica.replica import Replica

TEACHING = {"feedback", "feedback_file", "answer_record", "take_back_answer", "annif_learn"}
"""The names of the routes that log feedback."""


def why_refused(replica: Replica, name: str) -> str | None:
    """Why a model's feedback would be refused now, or why its latest was."""
    pairing = replica.pairing
    if cause := pairing.outage or pairing.write_fault:
        return cause
    try:
        if served := replica.models.get(name):
            replica.writer.check_lag(served)
    except (BehindError, UnavailableError) as error:
        return str(error)
    cause = pairing.refusals.recent(name)
    return cause and f"Its latest was refused, less than a minute ago: {cause}"


class RefusalMiddleware:
    def __init__(self, app: ASGIApp, replica: Replica) -> None:
        self._app, self._replica = app, replica

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        status = 0

        async def watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            if "body" in message:
                self._note(scope, status, message["body"])
            await send(message)

        try:
            await self._app(scope, receive, watch)
        except Exception:
            self._note(scope, 500, b'{"detail": "The service failed, and its log has the cause."}')
            raise

    def _note(self, scope: Scope, status: int, body: bytes) -> None:
        if getattr(scope.get("route"), "name", None) not in TEACHING:
            return
        (name,) = scope["path_params"].values()
        refusals = self._replica.pairing.refusals
        if status < 300:
            refusals.accepted(name)
        elif status >= 400 and name in self._replica.models:
            problem = orjson.loads(body)
            if status == 429 or status >= 500 or problem.get("code") == "queue_full":
                refusals.refused(name, problem["detail"])
