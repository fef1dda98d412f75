"""Takes predictions straight to their endpoints."""

import re

from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from oplt import OpltError
from oplt_service.api.problems import as_problem
from oplt_service.api.routes.predict import router

_PATH = re.compile("/v1/models/([^/]+)/(predict|predict-batch)")
_ROUTES = {route.path.rpartition("/")[2]: route for route in router.routes}  # type: ignore[attr-defined]


class DirectPredictions:
    """Routing and solving dependencies would take as long as the prediction itself.

    So a check that these routes need goes in the endpoint or in an outer middleware. Their only
    dependency refuses a query string, and a request with one takes the usual way.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_plain_post = scope.get("method") == "POST" and not scope["query_string"]
        if not (match := is_plain_post and _PATH.fullmatch(scope["path"])):
            return await self._app(scope, receive, send)
        scope["route"] = _ROUTES[match[2]]
        request = Request(scope, receive)
        try:
            response: Response = await scope["route"].endpoint(request, match[1])
        except (OpltError, ClientDisconnect) as error:
            response = await as_problem(request, error)
        except Exception as error:
            await (await as_problem(request, error))(scope, receive, send)
            raise  # For the server to log.
        return await response(scope, receive, send)
