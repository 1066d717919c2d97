import asyncio
import io
import os
import stat
from dataclasses import replace
from functools import partial
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import pytest

from policy.model.errors import Invalid, OverLimit
from services.core.access import Caller
from services.core.errors import NotFound
from services.storage.archive import find_fault
from services.storage.uploads import Unpacker, receive_upload, remove_old_uploads


def packed(*entries):
    """Each is a name and its bytes, or a link's name and its target as a text."""
    with ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in entries:
            (entry := ZipInfo(name)).external_attr = (stat.S_IFLNK if isinstance(content, str) else 0o644) << 16
            archive.writestr(entry, content, ZIP_DEFLATED)
    return data.getvalue()


async def send(desk, data, user="ada"):
    async def chunks():
        yield data

    return await receive_upload(Caller(desk.cluster, user), chunks(), 0)


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (packed(("../up", b"")), "no place"),
        (packed(("/etc/x", b"")), "no place"),
        (packed(("out", "/etc"), ("out/x", b"")), "no place"),
        (packed(("Out", "/etc"), ("out/x", b"")), "no place"),
        (packed(("a", "/etc/x"), ("./a", b"")), "no place"),
        (packed(("a/" * 200 + "b", b"")), "no place"),
        (packed(("x", b"")).replace(b"x", b"\0"), "no place"),
        (packed(("a", "")), "link to no path"),
        (packed(("zeros", bytes(2000))), "may hold"),
        (packed(("a", b"text" * 100))[:-30], "not a whole"),
        (packed(("a", os.urandom(500))).replace(b"PK\x03\x04", b"PK\x03\x05"), "not a whole"),
    ],
    ids=range(11),
)
def test_what_could_not_be_unpacked_safely_is_refused(tmp_path, data, complaint):
    (tmp_path / "sent").write_bytes(data)
    assert complaint in find_fault(str(tmp_path / "sent"), 1000)


async def test_an_upload_is_its_senders_alone_and_is_kept_while_a_job_needs_it(desk):
    store = desk.cluster.site.uploads
    with pytest.raises(Invalid):
        await send(desk, b"not a zip file")
    needed, spare, recent = [await send(desk, packed((name, b""))) for name in "abc"]
    assert await send(desk, packed(("a", b""))) == needed
    await desk.submit(upload=needed)
    with pytest.raises(NotFound):
        await desk.submit("vip", upload=needed)
    for id in needed, spare:
        os.utime(store.path("ada", id), (0, 0))
    await remove_old_uploads(desk.cluster)
    assert {path.stem for path in store.folder("ada").iterdir()} == {needed, recent}


async def test_one_person_cannot_fill_the_disk_with_uploads(desk):
    desk.cluster.site = replace(desk.cluster.site, upload_limit_bytes=1000)
    large = desk.cluster.site.uploads.path("ada", await send(desk, packed(("a", b""))))
    os.truncate(large, 9001)
    with pytest.raises(OverLimit, match="Let some end"):
        await send(desk, packed(("b", b"")))
    os.utime(large, (0, 0))
    await send(desk, packed(("b", b"")))
    assert not large.exists()


async def test_an_array_is_unpacked_in_turn_with_others_jobs_and_not_once_it_is_cancelled(desk):
    (site := desk.cluster.site).run_dirs.mkdir()
    data, unpacker, began = packed(("src/a", b"text"), ("link", "src")), Unpacker(site), []
    uploads = {user: await send(desk, data, user) for user in ("ada", "vip")}
    jobs = [await desk.job(await desk.submit(user, upload=uploads[user])) for user in ("ada", "ada", "ada", "vip")]

    def is_wanted(job):
        began.append(job)
        return job.id != jobs[2].id

    assert await asyncio.gather(*(unpacker.unpack(job, None, partial(is_wanted, job)) for job in jobs)) == [None] * 4
    assert jobs[3] in began[:2]
    assert sorted(path.name for path in site.run_dirs.iterdir()) == [str(jobs[at].id) for at in (0, 1, 3)]
    assert (site.run_dir(jobs[0].id) / "link/a").read_text() == "text"
