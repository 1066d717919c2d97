"""The reader of past jobs. The files in data/ are real output of Slurm 22.05, for invented users."""

import io
import os
import re
from collections import Counter
from datetime import datetime
from pathlib import Path
from random import Random
from zoneinfo import ZoneInfo

import pytest

from policy.model.config import Config, Project, Series, Team
from policy.model.errors import Invalid, OverLimit
from policy.model.units import HOUR, SECOND, to_instant
from scheduler.simulation.simulator import workloads_of
from services.history.jobs_file import (
    MAX_BYTES,
    MAX_LINES,
    LeftOut,
    SeriesNames,
    check_jobs,
    paying_team,
    read_jobs_file,
)

DATA = Path(__file__).parent / "data"
HEADER = "id,user,project,series,gpus,submitted_at,duration_seconds"
CLEAN = f"{HEADER}\na,ada,算法,h100,8,2026-03-14T14:05:00,3600\nb,bo,007,h100,1,2026-03-15T00:00:00,90\n"
SACCT = "JobID|JobName|User|Account|Submit|Start|End|Elapsed|AllocTRES|State\n"


def at(text):
    return to_instant(datetime.fromisoformat(text))


def read(content, zone="UTC", untyped=None, types=()):
    data = content if isinstance(content, bytes) else content.encode()
    return read_jobs_file(io.BytesIO(data), ZoneInfo(zone), SeriesNames.of(untyped, list(types)))


def span(job):
    return job.started_at, job.ended_at


def facts(content):
    return [(j.id, j.user, j.project, j.series, j.gpus, j.submitted_at, span(j)) for j in read(content).jobs]


def run(id="1", start="10:00", end="11:00", tres="gres/gpu:h100=2,gres/gpu=2", state="COMPLETED", name="n", elapsed=""):
    start, end = (f"2026-10-25T{time}:00" if ":" in time else time for time in (start, end))
    return f"{id}|{name}|ada|vision|{start}|{start}|{end}|{elapsed}|{tres}|{state}\n"


def test_times_without_an_offset_are_in_the_service_zone():
    job = read(CLEAN, "Asia/Shanghai").jobs[0]
    assert (job.line, job.project, job.gpus, job.state) == (2, "算法", 8, "SUCCEEDED")
    assert span(job) == (at("2026-03-14T06:05Z"), at("2026-03-14T07:05Z"))


def test_optional_columns():
    header = "id,user,project,series,gpus,submitted_at,started_at,ended_at,nodes,team\n"
    (job,) = read(header + "a,ada,p,h100,8,2026-03-02 10:00,2026-03-02 11:00,2026-03-02 13:00,2,vision").jobs
    assert (job.nodes, job.team, job.started_at - job.submitted_at, job.duration_us) == (2, "vision", HOUR, 2 * HOUR)


SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace(";90", ";90,0"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "header case": CLEAN.replace(HEADER, "ID, User,Project,Series,GPUs,Submitted At,Duration seconds"),
    "reordered": "\n".join(",".join(reversed(line.split(","))) for line in CLEAN.splitlines()),
    "extra column": CLEAN.replace("\n", ',"a, note\nin two lines"\n').replace('"a, note\nin two lines"', "note", 1),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,\n"),
    "title": '"GPU jobs, first quarter",,\n\n' + CLEAN,
    "joined exports": CLEAN.replace("b,bo", HEADER + "\nb,bo"),
    "no seconds": CLEAN.replace("T14:05:00", " 14:05").replace("T00:00:00", ""),
    "dots": CLEAN.replace("T14:05:00", " 14.05").replace("2026-03-15T00:00:00", "15.3.2026 0.00.00"),
    "slashes": CLEAN.replace("2026-03-14T14:05:00", "2026/3/14 14:05").replace("2026-03-15T00", "15/03/2026 0"),
    "twelve hours": CLEAN.replace("2026-03-14T14:05:00", "3/14/2026 2:05 PM").replace("T00:00:00", " 12:00 am UTC"),
    "month names": CLEAN.replace("2026-03-14T", "14 Mar 2026 ").replace("2026-03-15T00:00:00", '"March 15, 2026"'),
    "floats": CLEAN.replace(",8,", ",8.0,").replace("3600", '"3,600.00"'),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(way):
    assert facts(SAVED[way]) == facts(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2026-03-15T00:00:00", "03/04/2026", "line 3: submitted_at '03/04/2026' is ambiguous"),
        ("2026-03-15T00:00:00", "46096.5", "line 3: submitted_at '46096.5' is not a time"),
        ("2026-03-15T00:00:00", "2026-03-15+08:00", "line 3: .* is not a time"),
        ("2026-03-15T00:00:00", "2026-03-15 14:05.30", "line 3: .* is not a time"),
        ("2026-03-15T00:00:00", "2026-02-30", "line 3: submitted_at '2026-02-30' is not a time"),
        ("2026-03-15T00:00:00", "2026-10-25 02:30", "line 3: .* came twice in Europe/Berlin"),
        ("2026-03-15T00:00:00", "2026-03-29 02:30", "line 3: .* never came in Europe/Berlin"),
        ("2026-03-15T00:00:00", "0001-01-01", "line 3: .* before 1970"),
        (",90", ",-90", "line 3: duration_seconds '-90' is negative"),
        (",90", ',"1,090"', "line 3: duration_seconds '1,090' is ambiguous"),
        (",90", ",NaN", "line 3: duration_seconds 'NaN' is not a number"),
        (",90", ",1e99", "line 3: .* longer than ten years"),
        (",90", "", "line 3: duration_seconds is empty"),
        (",8,", ",1.5,", "line 2: gpus '1.5' is not a whole number"),
        ("b,bo", "a,bo", "line 3: id 'a' is also on line 2"),
        ("b,bo", "b,", "line 3: user is empty"),
        ("算法", "算法,一部", "line 2: 8 cells under a header of 7"),
        ("算法", '"算法', "line 2: .* quotation marks"),
        ("算法", '"a\nb"', "line 2: project: .* U.000A"),
        ("gpus,", "cards,", "line 1: the header lacks gpus"),
        ("duration_seconds", "hours", "line 1: the header lacks duration_seconds"),
        ("duration_seconds", "duration_seconds,GPUs", "line 1: the header has the column gpus twice"),
        (CLEAN, "\n", "The file is empty"),
    ],
)
def test_bad_input_names_its_line_and_cause(old, new, message):
    with pytest.raises(Invalid, match=message):
        read(CLEAN.replace(old, new), "Europe/Berlin")


@pytest.mark.parametrize(("encoding", "line"), [("gbk", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_other_encodings_are_refused(encoding, line):
    with pytest.raises(Invalid, match=f"line {line}: the file is not UTF-8"):
        read(CLEAN.encode(encoding))


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_point_may_mark_thousands_where_commas_do_not_separate(separator):
    with pytest.raises(Invalid, match=r"line 2: duration_seconds '3\.600' is ambiguous"):
        read(CLEAN.replace(",", separator).replace("3600", "3.600"))


def test_an_elapsed_that_start_and_end_have_no_room_for_is_refused():
    assert read(SACCT + run(elapsed="00:40:00")).jobs[0].duration_us == HOUR
    with pytest.raises(Invalid, match="line 2: Elapsed '05:00:50' is longer than Start to End"):
        read(SACCT + run(start="2026-07-31", end="2026-07-31", elapsed="05:00:50"))


def test_an_end_that_contradicts_the_duration_is_refused():
    with pytest.raises(Invalid, match=r"line 2: ended_at .* is not duration_seconds after"):
        read(f"{HEADER},ended_at\na,ada,p,h100,1,2026-03-02 10:00,60,2026-03-02 12:00")


def test_a_file_past_a_limit_is_refused_before_it_is_parsed(tmp_path):
    with pytest.raises(OverLimit, match="2,000,000 lines"):
        read("x\n" * (MAX_LINES + 1))
    with (tmp_path / "sparse").open("w+b") as file, pytest.raises(OverLimit, match="500 MB"):
        file.truncate(MAX_BYTES + 1)
        read_jobs_file(file, ZoneInfo("UTC"))


def test_a_pipe_can_be_read():
    reader, writer = os.pipe()
    os.write(writer, CLEAN.encode())
    os.close(writer)
    with open(reader, "rb") as file:
        assert len(read_jobs_file(file, ZoneInfo("UTC")).jobs) == 2


def test_sacct_leaves_out_and_counts_what_cannot_be_billed():
    plain, steps = (read((DATA / name).read_bytes()) for name in ("sacct-sample.txt", "sacct-sample-steps.txt"))
    assert plain.left_out == {LeftOut.CPU_ONLY: 1, LeftOut.UNFINISHED: 5}
    assert steps.left_out == {**plain.left_out, LeftOut.STEPS: 46}
    assert [(job.id, span(job)) for job in plain.jobs] == [(job.id, span(job)) for job in steps.jobs]
    assert len(plain.jobs) == 33
    assert sum(job.gpus * job.duration_us for job in plain.jobs) == 942 * SECOND
    jobs = {job.id: job for job in plain.jobs}
    assert (jobs["1"].project, jobs["1"].series, jobs["1"].gpus) == ("vision", "h100", 8)
    assert [jobs[id].state for id in ("3", "8", "30")] == ["FAILED", "CANCELLED", "SUCCEEDED"]
    assert [job.duration_us for job in plain.jobs if job.id == "30"] == [4 * SECOND, 2 * SECOND]


def test_untyped_gpus_need_a_series():
    content = SACCT + run(tres="cpu=4,gres/gpu=2,gres/gpumem=80G")
    with pytest.raises(Invalid, match=r"line 2: .*--untyped-series"):
        read(content)
    assert [(job.series, job.gpus) for job in read(content, untyped="a100").jobs] == [("a100", 2)]


def test_types_and_shards_can_be_given_a_series_and_other_shares_are_counted_as_such():
    slices = run("1", tres="gres/gpu:1g.10gb+me=2,gres/gpu=2")
    content = SACCT + slices + run("2", tres="gres/shard=3") + run("3", tres="gres/mps=50")
    assert read(content).left_out == {LeftOut.SHARED_GPUS: 2}
    found = read(content, types=["1G.10gb+me=small", "shard=shared"])
    assert [(job.series, job.gpus) for job in found.jobs] == [("small", 2), ("shared", 3)]


def test_in_a_simulation_a_requeued_job_is_one_job_and_a_reused_id_another():
    runs = run(state="PREEMPTED") + run(start="12:00", end="14:00") + run(start="20:00", end="21:00")
    found = workloads_of(read(SACCT + runs).jobs, Config())
    assert [(each.id, each.duration_us) for each in found] == [("1", 3 * HOUR), ("1#2", HOUR)]


def test_ids_saved_as_floats_are_the_same_ids():
    assert read(CLEAN.replace("b,bo", "12.0,bo")).jobs[1].id == "12"
    found = read(SACCT + run(id="12.0") + run(id="13") + run(id="13.0"))
    assert ([job.id for job in found.jobs], found.left_out) == (["12", "13"], {LeftOut.STEPS: 1})


def test_sacct_saved_with_every_cell_quoted():
    quoted = "".join('"' + line.replace("|", '"|"') + '"\n' for line in (SACCT + run()).splitlines())
    assert facts(quoted) == facts(SACCT + run())


def test_a_run_listed_twice_counts_once_and_two_at_once_are_refused():
    found = read(SACCT + run() + SACCT + run())
    assert (len(found.jobs), found.left_out) == (1, {LeftOut.REPEATED: 1})
    with pytest.raises(Invalid, match="line 3: JobID '1' is also on line 2"):
        read(SACCT + run() + run(end="11:30"))


def test_real_exports_with_bars_and_line_breaks_and_as_json_are_alike():
    text, as_json = ((DATA / name).read_text() for name in ("sacct-free-text.txt", "sacct.json"))
    assert sorted(facts(text)) == sorted(facts(as_json))
    assert [(job.id, job.name) for job in read(text).jobs][2:4] == [("3", "two lines|x"), ("4_0", "sweep")]
    newer = as_json.replace('"task_id":null', '"task_id":{"set":false,"infinite":false,"number":0}')
    assert facts(re.sub(r'"current":("\w+")', r'"current":[\1]', newer)) == facts(as_json)
    with pytest.raises(Invalid, match="line 6: the JSON is cut short"):
        read("".join(as_json.splitlines(keepends=True)[:6])[:-100])


FREE = ["JobName", "Comment", "Constraints", "WorkDir", "SubmitLine"]
FRAGMENTS = [b"|", b"|", b"\n", b'"', b"\xfc", b"a", b"7", b" ", b",", b"\r\n", b"COMPLETED", "算".encode()]


def test_free_text_in_any_column_is_read_rightly_or_refused():
    names, outcomes = SACCT.strip().split("|"), Counter()
    rows = [dict(zip(names, run(id).strip().encode().split(b"|"), strict=True)) for id in ("101", "102", "103")]
    for seed in range(1500):
        random = Random(seed)
        free = FREE[: random.choice((1, 2, 5))]
        header = names if len(free) == 1 else random.sample([*names, *free[1:]], len(names) + len(free) - 1)
        lines = ["|".join(header).encode()]
        for row in rows:
            typed = {name: b"".join(random.choices(FRAGMENTS, k=random.choice((0, 0, 4)))) for name in free}
            lines.append(b"|".join((row | typed)[name] for name in header))
        try:
            assert facts(b"\n".join(lines) + b"\n") == facts(SACCT + run("101") + run("102") + run("103")), seed
            outcomes[len(free), "read"] += 1
        except Invalid:
            outcomes[len(free), "refused"] += 1
    assert outcomes[1, "refused"] < 10 and outcomes[5, "read"] > 100, outcomes


def test_bytes_that_are_not_utf_8_and_an_empty_account_spoil_nothing():
    (job,) = read((SACCT + run(name="pr\xfcfung")).replace("vision", "").encode("latin-1")).jobs
    assert (job.name, job.project) == ("pr\ufffdfung", "(no account)")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("JobID   JobName   State\n----- ----- -----\n1  a  COMPLETED\n", "sacct's table for reading.*sacct -a -P"),
        (run(), "without its header.*sacct -a -P"),
        ('{"nodes": []}', "JSON, but has no list of jobs"),
        (CLEAN + "Total,,,,9,,3690\n", "line 4: .* a row of totals"),
        (SACCT + run()[:40] + "\n" + run("2"), "line 2: the row does not fit the header"),
        (
            "id,series,gpus,submitted_at,duration_seconds,note,user,project,x\n1,h,1,2026-03-02,1,,ada,p,\n2,h,1,2026-03-02,1,a,b,ada,p,\n",
            "line 3: 10 cells",
        ),
    ],
)
def test_a_file_that_cannot_be_read_is_called_what_it_is(content, message):
    with pytest.raises(Invalid, match=message):
        read(content)


def test_elapsed_settles_the_hour_that_comes_twice():
    (job,) = read(SACCT + run(start="02:50", end="02:10", elapsed="00:20:00"), "Europe/Berlin").jobs
    assert span(job) == (at("2026-10-25T00:50Z"), at("2026-10-25T01:10Z"))


def test_jobs_are_checked_against_the_configuration_and_the_clock():
    config = Config(
        series={"h100": Series("h100")},
        teams={key: Team(key, key) for key in ("vision", "speech")},
        projects={"007": Project("007", "vision")},
    )
    jobs = read(CLEAN).jobs
    check_jobs(jobs, config, now=jobs[1].ended_at)
    assert [paying_team(job, config) for job in jobs] == [None, "vision"]
    with pytest.raises(Invalid, match="line 3: the job ends in the future"):
        check_jobs(jobs, config, now=jobs[1].ended_at - 1)
    with pytest.raises(Invalid, match=r"line 2: there is no series 'h200'. Did you mean 'h100'"):
        check_jobs(read(CLEAN.replace("h100", "h200")).jobs, config)
    jobs[1].team, jobs[1].series = "Speech", "H100"
    check_jobs(jobs, config)
    assert (paying_team(jobs[1], config), jobs[1].series) == ("speech", "h100")
    jobs[1].team = "robots"
    with pytest.raises(Invalid, match="line 3: there is no team 'robots'"):
        check_jobs(jobs, config)


def test_only_a_simulation_reads_the_columns_that_an_import_has_no_use_for():
    content = f"{HEADER},resumable\na,ada,p,h100,8,2026-03-14T14:05:00,3600,maybe\n"
    assert len(read(content).jobs) == 1
    with pytest.raises(Invalid, match="resumable 'maybe' is neither true nor false"):
        read_jobs_file(io.BytesIO(content.encode()), ZoneInfo("UTC"), to_simulate=True)
