"""Print each change of a job as it happens. Needs `pip install "gql[websockets]"`, ALLOT_URL and ALLOT_TOKEN."""

import asyncio
import os

from gql import Client, gql
from gql.transport.websockets import WebsocketsTransport

SUBSCRIPTION = "subscription { jobUpdates { id name state } }"


async def main() -> None:
    transport = WebsocketsTransport(
        f"{os.environ['ALLOT_URL'].replace('http', 'ws', 1)}/graphql",
        init_payload={"authorization": f"Bearer {os.environ['ALLOT_TOKEN']}"},
    )
    async with Client(transport=transport) as session:
        async for event in session.subscribe(gql(SUBSCRIPTION)):
            job = event["jobUpdates"]
            print(job["id"], job["name"], job["state"], sep="\t", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
