"""Print the waiting jobs and why they wait. Needs `pip install "gql[httpx]"`, ALLOT_URL and ALLOT_TOKEN."""

import os

from gql import Client, gql
from gql.transport.httpx import HTTPXTransport

QUERY = """
query ($after: String) {
  jobs(filter: {states: [QUEUED]}, first: 500, after: $after) {
    nodes { id name gateReasons { code message } }
    pageInfo { hasNextPage endCursor }
  }
}
"""


def main() -> None:
    headers = {"Authorization": f"Bearer {os.environ['ALLOT_TOKEN']}"}
    transport = HTTPXTransport(f"{os.environ['ALLOT_URL']}/graphql", headers=headers)
    request = gql(QUERY)
    with Client(transport=transport) as session:
        while True:
            page = session.execute(request)["jobs"]
            for job in page["nodes"]:
                print(job["id"], job["name"], *(reason["message"] for reason in job["gateReasons"]), sep="\t")
            if not page["pageInfo"]["hasNextPage"]:
                return
            request.variable_values = {"after": page["pageInfo"]["endCursor"]}


if __name__ == "__main__":
    main()
