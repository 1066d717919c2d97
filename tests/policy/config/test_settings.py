"""A setting is a row of one table. These fail if a place that cannot follow the table by itself is forgotten."""

import re
from dataclasses import fields
from pathlib import Path

import pytest
from strawberry.utils.str_converters import to_camel_case

from policy.config.settings import SETTINGS, settings_as_text
from policy.model.config import Settings

CHECKOUT = Path(__file__).parents[3]


def test_each_field_has_a_row_and_each_row_a_field():
    in_table = {key + setting.form.suffix for key, setting in SETTINGS.items()}
    assert in_table | {"default_quota"} == {field.name for field in fields(Settings)}


@pytest.mark.parametrize("key", SETTINGS)
def test_the_manual_gives_its_default_and_its_variable(key):
    default = settings_as_text(Settings())[key]
    shown = str(default).lower() if isinstance(default, bool) else default
    row = rf"^\| `{key}` \| `{shown}` \|.*\| `{SETTINGS[key].variable}` \|$"
    assert re.search(row, (CHECKOUT / "docs/settings.md").read_text(), re.MULTILINE)


@pytest.mark.parametrize("key", SETTINGS)
def test_the_console_has_a_control_for_it(key):
    # The console's own type check then demands the field in its query, and its label and help in both languages.
    assert f'("{to_camel_case(key)}"' in (CHECKOUT / "web/src/pages/admin/settings/SettingsPage.tsx").read_text()
