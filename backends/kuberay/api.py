"""The Kubernetes API as plain JSON. Every call has a time-out, and every failure is one of two kinds."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

import aiohttp

from backends.interface import BackendUnavailable
from backends.kuberay.credentials import Credentials, is_anonymous

Json = dict[str, Any]

NODES = "/api/v1/nodes"
PODS = "/api/v1/pods"

_TIMEOUT_S = 15
_WATCH_S = 60
_PAGE = "500"
# The request may be fine, and succeed later. 401 is among them because tokens are rotated.
_TRANSIENT = {HTTPStatus.UNAUTHORIZED, HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS}
_UNKNOWN_CALLER = {HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN}


class Rejected(Exception):
    """The API server understood the request and said no."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class KubernetesApi:
    def __init__(self, kubeconfig: Path | None) -> None:
        self._credentials = Credentials(kubeconfig)

    async def close(self) -> None:
        await self._credentials.close()

    async def call(self, method: str, path: str, body: Json | None = None, /, **query: str) -> Json:
        async with self._request(method, path, query, body, _TIMEOUT_S) as response:
            answer: Json = json.loads(await response.read())
            return answer

    async def create(self, path: str, body: Json, **query: str) -> None:
        """An object that is there already counts as made. Without Strict, a misspelt field would just vanish."""
        try:
            await self.call("POST", path, body, fieldValidation="Strict", **query)
        except Rejected as error:
            if error.status != HTTPStatus.CONFLICT:
                raise

    async def warnings(self, path: str, body: Json) -> list[str]:
        """What the API server would warn of if this were created."""
        query = {"dryRun": "All", "fieldValidation": "Strict"}
        async with self._request("POST", path, query, body, _TIMEOUT_S) as response:
            # Each reads: 299 - "the text"
            texts = (each.partition('"')[2].removesuffix('"') for each in response.headers.getall("Warning", ()))
            return [text.replace('\\"', '"') for text in texts]

    async def delete(self, path: str, propagation: str = "Foreground") -> None:
        """In the foreground, the object stays until all that it owns is gone."""
        try:
            await self.call("DELETE", path, propagationPolicy=propagation)
        except Rejected as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise

    async def pages(self, path: str, **query: str) -> AsyncIterator[Json]:
        while True:
            page = await self.call("GET", path, None, limit=_PAGE, **query)
            yield page
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    async def watch(self, path: str, version: str, **query: str) -> AsyncIterator[tuple[str, Json]]:
        """Changes after `version`, until the API server ends the watch. Rejected with 410 once that is too old."""
        query |= {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": version}
        query["timeoutSeconds"] = str(_WATCH_S)
        async with self._request("GET", path, query, None, _WATCH_S + _TIMEOUT_S) as response:
            async for line in response.content:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise Rejected(event["object"]["code"], event["object"]["message"])
                yield event["type"], event["object"]

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, query: Mapping[str, str], body: Json | None, timeout_s: int
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        timeout = aiohttp.ClientTimeout(total=timeout_s, connect=_TIMEOUT_S)
        try:
            for is_repeat in (False, True):
                client = await self._credentials.client()
                request = await client.param_serialize(
                    method, path, query_params=list(query.items()), body=body, auth_settings=["BearerToken"]
                )
                async with (await client.call_api(*request, _request_timeout=timeout)).response as response:
                    if response.status < HTTPStatus.BAD_REQUEST:
                        yield response
                        return
                    failure = await _failure(response)
                nameless = response.status in _UNKNOWN_CALLER and is_anonymous(client)
                if nameless:
                    source = self._credentials.source
                    failure = BackendUnavailable(f"No Kubernetes credentials in {source}, or its plug-in failed.")
                refused = nameless or response.status == HTTPStatus.UNAUTHORIZED
                if is_repeat or not refused or not await self._credentials.renew(client):
                    raise failure
        except (aiohttp.ClientError, OSError, json.JSONDecodeError) as error:
            cause = str(error) or "no answer in time"
            raise BackendUnavailable(f"The Kubernetes API server cannot be reached: {cause}") from error


async def _failure(response: aiohttp.ClientResponse) -> Exception:
    text = await response.text()
    message = json.loads(text)["message"] if response.content_type == "application/json" else text.strip()
    if response.status >= HTTPStatus.INTERNAL_SERVER_ERROR or response.status in _TRANSIENT:
        return BackendUnavailable(f"The Kubernetes API server answered {response.status}: {message}")
    return Rejected(response.status, message)
