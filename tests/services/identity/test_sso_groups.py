import pytest

from policy.model.config import Config, Team, TeamRole
from services.identity.sso.groups import groups_in, with_teams_of_groups

TEAMS = [
    Team("vision", "Vision", members={"ada": TeamRole.OWNER, "bo": TeamRole.MEMBER}),
    Team("speech", "Speech", sso_groups=("6F9619FF-8B86",)),
    Team("kernels", "Kernels"),
    Team("closed", "Closed", archived=True),
]
CONFIG = Config(teams={team.key: team for team in TEAMS})


@pytest.mark.parametrize(
    ("groups", "prefix", "places"),
    [
        (["vision", "SPEECH"], "", {"vision": "owner", "speech": "member"}),
        ([], "", {}),
        (["/gpu/Speech"], "/gpu/", {"speech": "member"}),
        (["speech", "/other/speech", "/gpu/speech/interns"], "/gpu/", {}),
        (["6f9619ff-8b86"], "/gpu/", {"speech": "member"}),
        (["finance", "closed", "\N{KELVIN SIGN}ernels"], "", {}),
    ],
)
def test_groups_replace_a_persons_teams(groups, prefix, places):
    synced = with_teams_of_groups(CONFIG, "ada", groups, prefix)
    assert synced.memberships.get("ada", {}) == places
    assert synced.memberships["bo"] == {"vision": "member"}
    assert synced.teams.keys() == CONFIG.teams.keys()


@pytest.mark.parametrize(
    ("claims", "groups"),
    [
        ({}, []),
        ({"groups": None}, []),
        ({"groups": "vision"}, ["vision"]),
        ({"groups": ["vision", 7]}, ["vision"]),
        ({"_claim_names": {"groups": "src1"}}, None),
        ({"_claim_names": {"address": "src1"}}, []),
        ({"hasgroups": True}, None),
    ],
)
def test_the_claim_is_read_as_each_provider_sends_it(claims, groups):
    assert groups_in(claims, "groups") == groups
