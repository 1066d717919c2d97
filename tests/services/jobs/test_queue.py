import pytest

from tests.support.two_teams import SUBMIT_MANY, never_starting

PAGE = """query($filter: JobFilter, $first: Int!, $after: String) {
    jobs(filter: $filter, first: $first, after: $after) {
        totalCount nodes { id } pageInfo { hasNextPage endCursor } } }"""


def walk(server, first, **wanted):
    ids, after = [], None
    while True:
        page = server.ask("bo", PAGE, filter=wanted, first=first, after=after)
        ids += [job["id"] for job in page["nodes"]]
        if not page["pageInfo"]["hasNextPage"]:
            assert page["totalCount"] == len(ids)
            return ids
        after = page["pageInfo"]["endCursor"]


def test_pages_give_the_queue_in_order_then_the_finished_newest_first(two_teams):
    def send(user, count):
        return [job["id"] for job in two_teams.ask(user, SUBMIT_MANY, jobs=[never_starting(labels=["paged"])] * count)]

    plain, urgent, ended = send("ada", 4), send("vip", 3), send("ada", 3)
    for id in ended[1], ended[0], ended[2]:
        two_teams.act("ada", "cancel", id)
    newest_first = [ended[2], ended[0], ended[1]]
    for size in 1, 2, 7, 10, 500:
        assert walk(two_teams, size, label="paged") == urgent + plain + newest_first
    assert walk(two_teams, 2, label="paged", user="ada", states=["CANCELLED"]) == newest_first
    two_teams.apply("settings: {queue_policy: fifo}")
    assert walk(two_teams, 3, states=["QUEUED"]) == plain + urgent


def test_a_search_is_plain_text_for_unfinished_and_finished_jobs_alike(two_teams):
    ids = [two_teams.submit("ada", "detector", 5, name=name) for name in ("100%_Done", "100 x done")]
    for _ in range(2):
        assert walk(two_teams, 50, search="0%_done") == ids[:1]
        assert walk(two_teams, 50, search="0%_done", team="speech") == []
        two_teams.cancel_all()


@pytest.mark.parametrize(
    ("variables", "code"),
    [
        ({"first": 501}, "LIMIT"),
        ({"first": -1}, "INVALID"),
        ({"after": "x"}, "INVALID"),
        ({"after": "f:-99999999999999999:1"}, "INVALID"),
        ({"filter": {"user": "\0"}}, "INVALID"),
    ],
)
def test_a_bad_page_is_refused(two_teams, variables, code):
    assert two_teams.error("ada", PAGE, **{"first": 1} | variables)["code"] == code


def test_logs_give_the_last_lines(two_teams):
    id = two_teams.submit("ada", "detector", 1, ["seq", "100000"])
    two_teams.reach(id, "SUCCEEDED")
    assert two_teams.job(id, fields="a: logs(tail: 2) b: logs(tail: 0)") == {"a": "99999\n100000\n", "b": ""}
    assert two_teams.job(id, fields="logs(tail: 100000)")["logs"].split() == [str(n) for n in range(1, 100_001)]
