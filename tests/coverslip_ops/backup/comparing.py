"""What an installation holds, read without any of the backup's code."""

import gzip
import hashlib
from contextlib import contextmanager
from pathlib import Path

import dj_database_url
from django.apps import apps
from django.db import connections
from django.db.models import JSONField, Q
from django.db.utils import ConnectionHandler

from tests.support.installation import Installation


def installation_in(folder, **environment):
    folder.mkdir(exist_ok=True)
    return Installation(folder, migrated=False, **environment)


@contextmanager
def database_of(installation):
    url = installation.environment.get("DATABASE_URL") or f"sqlite:///{installation.folder}/home/coverslip.sqlite3"
    connections["other"] = other = ConnectionHandler({"default": dj_database_url.parse(url)})["default"].copy("other")
    try:
        yield "other"
    finally:
        other.close()
        del connections["other"]


def rows_in(database="default", only=None):
    """Of every table, or `only` of some (table, column). Each JSON column comes with whether it is SQL's null."""
    tables = {}
    for model in apps.get_models(include_auto_created=True):
        table = model._meta.db_table
        columns = [
            each for each in model._meta.concrete_fields if not only or each.primary_key or (table, each.column) in only
        ]
        nulls = {f"no_{each.name}": Q(**{f"{each.name}__isnull": True}) for each in columns if type(each) is JSONField}
        rows = model._base_manager.using(database).values(*(each.attname for each in columns), **nulls)
        tables[model._meta.label_lower] = {row[model._meta.pk.attname]: row for row in rows}
    return tables


def rows_of(installation, only=None):
    with database_of(installation) as database:
        return rows_in(database, only)


def with_its_restore(before, after):
    """The rows `before` a backup, and the one event for each project that a restore must have added `after` it."""
    added = {pk: row for pk, row in after["audit.event"].items() if pk not in before["audit.event"]}
    told = sorted((row["project_id"], row["action"]) for row in added.values())
    assert told == [(pk, "restored backup") for pk in sorted(before["projects.project"])]
    return before | {"audit.event": before["audit.event"] | added}


def files_in(home):
    """Hashes, or the targets of links. Caches and locks are left out."""
    tops = ("slides", "models", "predictions", "jobs", "uploads")
    return {
        path.relative_to(home): path.readlink() if path.is_symlink() else hashlib.sha256(path.read_bytes()).hexdigest()
        for top in tops
        for path in (home / top).rglob("*")
        if not path.is_dir() and path.suffix != ".lock" and "cache" not in path.relative_to(home).parts
    }


def damage(path):
    """One bit, as a disk would lose it."""
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def files_with(folder, text):
    """The files that hold the text in their names or in any byte, also when gzipped."""
    found = []
    for path in filter(Path.is_file, folder.rglob("*")):
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        if text.encode() in content or text in str(path.relative_to(folder)):
            found.append(path)
    return found
