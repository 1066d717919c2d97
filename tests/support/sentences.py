"""Finds the sentences in the server's source that the console may have to show, with {} for each value."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_SOURCES = "policy/config", "policy/model", "services", "schema", "resolvers", "scheduler/tasks", "store/database.py"
_MORE = "allotment/server/routes/files.py", "allotment/server/routes/errors.py", "backends/environment.py"
# The console says these from their data, or never shows them.
_NOT_SHOWN = re.compile(
    r"wording|notices|notes|announcements|billing/(budgets|export|workbook)|findings|sso/|webhook|sign_in_errors"
    r"|first_start|restor|pins|jobs/logs|log_store|side_process|notifications/feed\.py|resolvers/(limits|what_if)"
    r"|schema/(inputs|what_if)|interactive/(channels|warnings)|storage/(archive|uploads)"
)
_ONLY_FOR_SCRIPTS = re.compile(
    r"first may |ALLOT_DATABASE_URL|The {} backend {}|upload is not an id|The upload was cut short\."
    r"|The server has a newer client|Its Account page|Job {} is not interactive|It ends with its command"
    r"|Only its submitter may finish"
)
_DESCRIBING = {"about", "arg", "optional", "publish_enum", "argument", "Setting", "scalar", "text"}
_QUOTED = re.compile(r"""(?<!\S)('[^']*'|"[^"]*")(?!\w)""")


def server_sentences():
    """Each with the file that it is in."""
    roots = [ROOT / source for source in (*_SOURCES, *_MORE)]
    for path in sorted(file for root in roots for file in (root.rglob("*.py") if root.is_dir() else [root])):
        if not _NOT_SHOWN.search(name := str(path.relative_to(ROOT))):
            found = _sentences(ast.parse(path.read_text()))
            yield from ((text, name) for text in found if not _ONLY_FOR_SCRIPTS.match(text))


def _sentences(node, parent=None):
    if isinstance(node, ast.Call):
        function = ast.unparse(node.func)
        if function.rpartition(".")[2] in _DESCRIBING or function.startswith("log."):
            return
    if isinstance(node, ast.JoinedStr | ast.Constant):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        text = "".join(str(part.value) if isinstance(part, ast.Constant) else "{}" for part in parts)
        is_sentence = re.search(r"[a-z]{2} |\{} [a-z]", text) and re.search(r"([.?]|\. ?\{})$", text)
        if is_sentence and not isinstance(parent, ast.Expr) and not text.startswith("#"):
            # The place, such as a line or a field, is put into words apart, and so is each sentence.
            text = re.sub(
                r"^((line )?[\w{}]+: )+|^\{} (?=[A-Z][a-z])|(?<=\.) ?\{}$", "", _QUOTED.sub("{}", text.strip())
            )
            yield from (part for part in re.split(r"(?<=[.?]) (?=[A-Z`{])", text) if part != "{}.")
        return
    for child in ast.iter_child_nodes(node):
        yield from _sentences(child, node)
