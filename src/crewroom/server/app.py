"""Builds the ASGI application from all of a realm's routes."""

import asyncio
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from crewroom.kernel.errors import NotFound, Refusal
from crewroom.operations.dispatch import Dispatcher
from crewroom.operations.registry import OPERATIONS
from crewroom.server.api import call_operation
from crewroom.server.event_stream import stream_events
from crewroom.server.health import health, readiness
from crewroom.server.http_requests import bearer_token
from crewroom.server.incoming_webhooks import receive_webhook
from crewroom.server.large_bodies import LargeBodies
from crewroom.server.mcp import McpEndpoint
from crewroom.server.openapi import openapi
from crewroom.server.public.routes import public_routes
from crewroom.server.reload import reload_settings
from crewroom.server.security_middleware import SecurityMiddleware
from crewroom.server.web_app import web_app_routes


async def _serve_openapi(request: Request) -> Response:
    return Response(await asyncio.to_thread(openapi), media_type="application/json")


async def _run_tool(request: Request) -> Response:
    from crewroom.server.relayed_tools import run_tool  # the tools would slow down the start

    return await run_tool(request)


class _Application(Starlette):
    """Starlette without its two layers for errors, which `SecurityMiddleware` replaces."""

    def build_middleware_stack(self) -> ASGIApp:
        return SecurityMiddleware(self._handle, self.state.public_url, self.state.host)

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._route(scope, receive, send)
        except Refusal:  # if the token is revoked, its next request must not even store a nonce
            self.state.dispatcher.recent_callers.forget(bearer_token(Request(scope)))
            raise

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = scope["path"].removeprefix("/api/v1/")
        handle = call_operation if name in OPERATIONS else _run_tool if name == "tools" else None
        if handle and scope["method"] == "POST":  # most requests: skip the router
            scope["path_params"] = {"name": name}
            response = await handle(Request(scope, receive))
            return await response(scope, receive, send)
        try:
            await self.router(scope, receive, send)
        except HTTPException:
            raise NotFound(
                "Nothing is at that address. Call an operation with POST /api/v1/NAME."
            ) from None


def build_app(
    dispatcher: Dispatcher, public_url: str, host: str, home: Path | None = None
) -> Starlette:
    app = _Application(
        routes=[
            Route("/api/v1/reload", reload_settings, methods=["POST"]),
            Route("/api/v1/{name}", call_operation, methods=["POST"]),
            Route("/api/v1/events", stream_events),
            Route("/mcp", McpEndpoint(dispatcher)),
            Route("/hooks/{token:path}", receive_webhook, methods=["GET", "POST"]),
            Route("/healthz", health),
            Route("/readyz", readiness),
            Route("/openapi.json", _serve_openapi),
            *public_routes(),
            *web_app_routes(),
        ],
    )
    app.state.public_url, app.state.host = public_url, host
    app.state.dispatcher, app.state.leaving = dispatcher, False
    app.state.large_bodies = LargeBodies(home)
    return app
