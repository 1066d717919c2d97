"""The console has words, in both languages, for each sentence that the server may send it."""

import json
import re

from tests.support.sentences import ROOT, server_sentences

CATALOGUE = {
    english: said
    for path in (ROOT / "web/src/sentences").glob("*.json")
    for english, said in json.loads(path.read_text()).items()
}
FOR_PROGRAMMERS = re.compile(r"(?<!sacct )(?<!\S)--[a-z]|`|\b[a-z]{2,}[A-Z]")


def test_each_sentence_of_the_server_is_in_the_catalogue():
    assert sorted({(file, text) for text, file in server_sentences() if text not in CATALOGUE}) == []


def test_no_wording_names_a_flag_or_an_api_field_and_each_value_exists():
    for english, said in CATALOGUE.items():
        shown, chinese = (english, said) if isinstance(said, str) else said
        assert not FOR_PROGRAMMERS.search(f"{shown} {chinese}"), english
        assert re.search("[\u4e00-\u9fff]", chinese), english
        assert all(int(index) < english.count("{}") for index in re.findall(r"(\d)}", shown + chinese)), english
