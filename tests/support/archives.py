"""Archives and model files, as they are and as a stranger might have changed them."""

import json
import zipfile

import pytest

from coverslip.jobs.waiting import wait_for
from coverslip_ops.archive import importer
from coverslip_ops.archive.exporter import start_project_export
from training.import_export import model_import


def archive_of(project, path, slides=True):
    wait_for(start_project_export(project=project, by=None, slides=slides, out=path))
    return path


def import_archive(path, name="Copy", by=None, **options):
    job = wait_for(importer.start_project_import(path=path, by=by, name=name, **options))
    return job.project


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repacked(path, changes):
    """A copy in which each named member is new bytes, gone (None), or its JSON documents changed by a function."""
    members = members_of(path)
    for name, change in changes.items():
        if callable(change):
            documents = [json.loads(line) for line in members[name].splitlines()]
            for document in documents:
                change(document)
            change = "\n".join(map(json.dumps, documents)).encode()
        members[name] = change
    with zipfile.ZipFile(copy := path.with_name("changed.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            if content is not None:
                archive.writestr(name, content)
    return copy


@pytest.fixture
def no_trial(monkeypatch):
    """A trial starts a process, which tests of other things need not wait for."""
    for module in (importer, model_import):
        monkeypatch.setattr(module, "check_models_in_sandbox", lambda folders: None)
