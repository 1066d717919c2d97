"""Ways into a test server other than a token over HTTP: a cookie jar, a bare socket, and its database."""

import asyncio
import json
from contextlib import contextmanager

import httpx
from sqlalchemy import text
from websockets.sync.client import connect

from store.database import Database
from store.private_postgres import PrivatePostgres


class Visitor:
    def __init__(self, server, headers=None):
        limits = httpx.Limits(max_keepalive_connections=0)
        self.http = httpx.Client(
            base_url=server.url, headers=headers, timeout=60, limits=limits, verify=False, trust_env=False
        )

    def follow(self, link):
        return self.http.post("/auth/link", json={"link": link.partition("#link=")[2]})

    def sign_in(self, username, password):
        return self.http.post("/auth/password", json={"username": username, "password": password})

    def post(self, query, /, **variables):
        return self.http.post("/graphql", json={"query": query, "variables": variables})

    def name(self):
        """Whom the server takes this visitor for."""
        reply = self.post("{ me { username } }")
        return None if reply.status_code == 401 else reply.json()["data"]["me"]["username"]


@contextmanager
def open_socket(server, token=None, headers=None, **options):
    address, protocols = f"ws://127.0.0.1:{server.port}/graphql", ["graphql-transport-ws"]
    with connect(address, subprotocols=protocols, additional_headers=headers, proxy=None, **options) as ws:
        ws.send(json.dumps({"type": "connection_init", "payload": token and {"authorization": f"Bearer {token}"}}))
        assert json.loads(ws.recv(60))["type"] == "connection_ack"
        yield ws


def sql(server, statement):
    """The first value, if it returns any."""

    async def run():
        database = Database(server.env.get("ALLOT_DATABASE_URL") or PrivatePostgres(server.data_dir).running_url())
        try:
            async with database.transaction() as connection:
                result = await connection.execute(text(statement))
                return result.scalar() if result.returns_rows else None
        finally:
            await database.close()

    return asyncio.run(run())
