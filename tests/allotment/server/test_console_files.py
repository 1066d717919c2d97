import httpx
import pytest
from starlette.applications import Starlette
from starlette.routing import Route

from allotment.server.routes.console import Console

PAGE, SCRIPT = "<title>Allotment</title>", "console.log(1);" * 100


@pytest.fixture
def http(tmp_path):
    (tmp_path / "console/assets").mkdir(parents=True)
    (tmp_path / "console/index.html").write_text(PAGE)
    (tmp_path / "console/assets/main-1a2b.js").write_text(SCRIPT)
    (tmp_path / "private").write_text("private")
    app = Starlette(routes=[Route("/{path:path}", Console(tmp_path / "console").answer)])
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")


@pytest.mark.parametrize("path", ["/", "/jobs/12", "/%2e%2e/private", "/a%00b", "/" + "x" * 5000], ids=lambda p: p[:20])
async def test_any_other_path_is_the_page(http, path):
    reply = await http.get(path)
    assert (reply.text, reply.headers["cache-control"]) == (PAGE, "no-cache")
    assert (await http.get(path, headers={"If-None-Match": reply.headers["etag"]})).status_code == 304


async def test_no_path_leads_out_of_the_folder(http, tmp_path):
    assert (await http.get(f"/%2f{tmp_path}/private")).text == PAGE


async def test_assets_are_compressed_and_kept_and_a_missing_one_is_not_the_page(http):
    reply = await http.get("/assets/main-1a2b.js")
    assert (reply.text, reply.headers["content-encoding"]) == (SCRIPT, "gzip")
    assert "immutable" in reply.headers["cache-control"]
    assert "javascript" in reply.headers["content-type"]
    assert (await http.get("/assets/main-old.js")).status_code == 404
