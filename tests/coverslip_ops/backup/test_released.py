"""What each release stored opens whole. If this fails, write a migration: `released/VERSION` never changes."""

import json
import re
import shutil
import sqlite3
import tarfile
import urllib.parse
import urllib.request
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import tifffile

from coverslip.errors import CoverslipError
from coverslip.imaging.conversion.preparation import prepare
from coverslip.imaging.sources import Source
from coverslip_ops.backup.schema import migrate
from tests.coverslip_ops.backup.comparing import damage, files_in, installation_in, rows_of, with_its_restore
from tests.coverslip_ops.backup.released.describing import judgement, mean_of
from tests.support.rig.services import eventually
from tests.support.stacks import save_imagej
from training.import_export.validation import part_files
from training.methods.calls.rule import NOT_INSPECTED
from training.methods.inference.card import read_card
from training.versions.integrity import is_intact

pytestmark = pytest.mark.slow
RELEASES = sorted(path.parent for path in Path(__file__).with_name("released").glob("*/description.json"))
RECOLOURED_PARASITE = ("#00e5ff", "#ff1f4b")


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path_factory):
    """The installation, which `doctor` has migrated and found sound, its description, and the columns it had."""
    with tarfile.open(request.param / "installation.tar.xz") as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("release"), filter="tar")
    with closing(sqlite3.connect(folder / "home/coverslip.sqlite3")) as database:
        columns = set(database.execute("SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"))
    environment = {"COVERSLIP_WEB_PROCESSES": "1", "COVERSLIP_TOKEN_DAYS": "36500"}  # its token grows old
    site = installation_in(folder, COVERSLIP_WEIGHTS=str(folder / "none"), **environment)
    assert site.run("doctor")["ok"]
    return site, json.loads((request.param / "description.json").read_text()), columns


def assert_holds(now, then, where):
    """A later version may add fields."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where}: {key}"
            assert_holds(now[key], value, f"{where}: {key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for each, value in zip(now, then, strict=True):
            assert_holds(each, value, where)
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), where


def test_its_projects_keep_showing_names_and_get_pseudonyms(release):
    site, _, _ = release
    with closing(sqlite3.connect(site.folder / "home/coverslip.sqlite3")) as database:
        assert database.execute("SELECT DISTINCT shows_names FROM projects_project").fetchall() == [(1,)]
        slides = database.execute(
            "SELECT s.project_id, s.pseudonym, c.pseudonym FROM slides_slide s JOIN projects_case c ON c.id = s.case_id"
        ).fetchall()
    assert len(set(slides)) == len(slides) > 0
    assert all(case and re.fullmatch(f"{case}-[A-Z]", slide) for _, slide, case in slides)


def calls_are_checked_again(site):
    with closing(sqlite3.connect(site.folder / "home/coverslip.sqlite3")) as database:
        waiting = """SELECT 1 FROM training_modelversion WHERE promoted AND NOT has_call_rule
            UNION SELECT 1 FROM training_prediction WHERE reason = ?"""
        return not database.execute(waiting, [NOT_INSPECTED]).fetchall()


def without_unearned_calls(answer):
    """Positive calls and all scores stay. The others are made again, by today's rules and in today's words."""
    if isinstance(answer, list):
        return list(map(without_unearned_calls, answer))
    if not isinstance(answer, dict):
        return answer
    renewed = {"reason", "calibrated"} if "call" in answer else set()
    if answer.get("call") in ("negative", "undetermined"):
        renewed.add("call")
    return {key: without_unearned_calls(value) for key, value in answer.items() if key not in renewed}


def browser_of(site, name, password):
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())

    def get(address, form=None):
        with browser.open(f"{site.url}/{address}", form and urllib.parse.urlencode(form).encode()) as answer:
            return answer.read()

    token = re.search(rb'name="csrfmiddlewaretoken" value="(\w+)"', get("sign-in/"))[1]
    assert b"Sign out" in get("sign-in/", {"username": name, "password": password, "csrfmiddlewaretoken": token})
    return get


def with_access_closed(before, after):
    """A backup from before the ledger cannot tell who has been removed since."""
    users = {pk: row | {"is_active": row["guest"]} for pk, row in before["accounts.user"].items()}
    readers = {pk: row | {"digest": "", "expires_at": None} for pk, row in before["studies.reader"].items()}
    ended = {table: {} for table in ("sessions.session", "accounts.token", "accounts.resetlink", "projects.invitation")}
    suspensions = {pk: row for pk, row in after["audit.event"].items() if row["action"] == "suspended user"}
    assert len(suspensions) == sum(not row["guest"] for row in users.values())
    closed = {"accounts.user": users, "studies.reader": readers, "audit.event": before["audit.event"] | suspensions}
    return with_its_restore(before | closed | ended, after)


def test_its_backup_restores_to_the_same_after_a_first_try_broke_off(release, tmp_path, settings, django_db_blocker):
    (site, _, columns), restored = release, installation_in(tmp_path)
    (tmp_path / "home").mkdir()
    (obstacle := tmp_path / "home" / "predictions").touch()
    assert "Not a directory" in restored.call("restore", site.folder / "backup").stderr
    settings.HOME = tmp_path / "home"
    with pytest.raises(CoverslipError, match="has not finished"):
        migrate()
    obstacle.unlink()
    restored.run("restore", site.folder / "backup")
    with django_db_blocker.unblock():
        rows = rows_of(restored, columns)  # a new column may be filled with the time
        assert rows == with_access_closed(rows_of(site, columns), rows)
    assert files_in(tmp_path / "home") == files_in(site.folder / "home")
    assert (tmp_path / "home/secret-key").read_text() == (site.folder / "home/secret-key").read_text()
    assert not (tmp_path / "home/before-restore").exists()


def test_no_negative_call_stands_until_it_has_been_checked_again(release):
    with closing(sqlite3.connect(release[0].folder / "home/coverslip.sqlite3")) as database:
        calls = database.execute("SELECT call, reason FROM training_prediction").fetchall()
    assert "negative" not in dict(calls)
    assert ("undetermined", NOT_INSPECTED) in calls


def stored_text(database):
    """The results of jobs and the figures of versions, by address in the API."""
    with closing(sqlite3.connect(database)) as connection:
        jobs = connection.execute("SELECT id, title, result FROM jobs_job").fetchall()
        versions = connection.execute("SELECT round_id, evaluation FROM training_modelversion").fetchall()
    stored = {f"jobs/{pk}/": {"title": title, "result": json.loads(result)} for pk, title, result in jobs}
    return stored | {f"rounds/{pk}/": {"version": {"evaluation": json.loads(text)}} for pk, text in versions}


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_stored_names_become_references_and_read_as_before(folder, tmp_path):
    with tarfile.open(folder / "installation.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    database = tmp_path / "home/coverslip.sqlite3"
    before = stored_text(database)
    site = installation_in(tmp_path, COVERSLIP_WEB_PROCESSES="1", COVERSLIP_TOKEN_DAYS="36500")
    site.run("list-users")
    names = re.compile(r"(nail|film|field)-\d")
    assert names.search(str(before))
    with closing(sqlite3.connect(database)) as connection:
        for table in ("jobs_job", "training_round", "training_modelversion"):
            assert not names.findall(str(connection.execute(f"SELECT * FROM {table}").fetchall())), table
    site.token = json.loads((folder / "description.json").read_text())["token"]
    with site.serving():
        for address, answer in before.items():
            if names.search(str(answer)):
                assert_holds(site.api(address), answer, address)


def test_people_sign_in_and_find_everything(release):
    site, description, _ = release
    answers = json.loads(json.dumps(description["answers"]).replace(*RECOLOURED_PARASITE))
    with site.serving():
        eventually(lambda: calls_are_checked_again(site), 120)
        browsers = {name: browser_of(site, name, password) for name, password in description["passwords"].items()}
        assert b"For you to read" in browsers["reader"]("")
        for address, text in description["pages"].items():
            assert text.encode() in browsers["admin"](address), address
        for address, mean in description["pictures"].items():
            assert mean_of(browsers["admin"](f"api/{address}")) == pytest.approx(mean, abs=0.5), address
        for address, answer in answers.items():
            assert_holds(json.loads(browsers["admin"](f"api/{address}")), without_unearned_calls(answer), address)
        site.token = description["token"]
        assert "negative" in {slide["call"] for pk in range(1, 5) for slide in site.api(f"projects/{pk}/slides/")}
        assert len(site.api("projects/")) == 4


def test_the_models_of_all_methods_say_what_they_said(release, tmp_path):
    site, description, _ = release
    for at, model in enumerate(description["models"]):
        said = judgement(site.folder / "home", **model["given"], scratch=tmp_path / str(at))
        assert said["counts"] == model["said"]["counts"], model
        assert said["score"] == pytest.approx(model["said"]["score"], rel=0.02), model  # processors round differently


def test_a_model_says_the_same_of_its_stack_when_that_comes_in_12_bits(release, tmp_path):
    site, description, _ = release
    home = site.folder / "home"
    (given,) = [model["given"] for model in description["models"] if ".stack" in model["given"]["slide"]]
    planes = tifffile.imread((home / given["slide"]).parents[1] / "original" / "stack.tif")
    deep = Source(save_imagej(tmp_path / "deep.tif", planes.astype("uint16") << 4))
    stored = prepare(deep, tmp_path / "pyramid.tif", max_pixels=10**8)
    assert stored.channels
    said = judgement(home, **given | {"slide": stored.path}, scratch=tmp_path / "new")
    assert said == judgement(home, **given, scratch=tmp_path / "old")


def test_the_models_of_all_methods_are_intact_until_any_of_their_files_is_damaged(release, tmp_path):
    site, description, _ = release
    for at, model in enumerate(description["models"]):
        folder = shutil.copytree(site.folder / "home" / model["given"]["model"], tmp_path / str(at))
        version = SimpleNamespace(folder=folder, card=read_card(folder), project="", discarded=False)
        assert is_intact(version), model
        for path in (path for part in version.card.plans for path in part_files(folder / part)):
            damage(path)
            assert not is_intact(version), path
            damage(path)  # the same bit, back again
