"""The front end's API types are generated from the OpenAPI schema, so a change to the API fails its type check."""

import json
import shutil
import subprocess

import pytest
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.renderers import OpenApiJsonRenderer

from tests.support.helpers import ROOT

pytestmark = pytest.mark.slow
FRONTEND = ROOT / "frontend"


@pytest.fixture
def frontend(tmp_path):
    """A copy of the front end's sources, without generated types."""
    copy = tmp_path / "frontend"
    shutil.copytree(FRONTEND, copy, ignore=shutil.ignore_patterns("node_modules", "schema.*"))
    for package in (".", "openapi"):
        (copy / package / "node_modules").symlink_to(FRONTEND / package / "node_modules")
    return copy


@pytest.fixture
def schema():
    document = SchemaGenerator().get_schema(public=True)
    return json.loads(OpenApiJsonRenderer().render(document, renderer_context={}))


def npm_run(package, script):
    return subprocess.run(["npm", "run", script], cwd=package, capture_output=True, text=True, check=False)


def check_types(frontend, schema):
    (frontend / "openapi" / "schema.json").write_text(json.dumps(schema))
    generated = npm_run(frontend / "openapi", "generate")
    assert generated.returncode == 0, generated.stderr
    return npm_run(frontend, "typecheck")


def test_the_front_end_fits_the_api(frontend, schema):
    checked = check_types(frontend, schema)
    assert checked.returncode == 0, checked.stdout


def test_a_changed_field_or_route_fails_the_type_check(frontend, schema):
    components = schema["components"]["schemas"]
    del components["Live"]["properties"]["colleagues"]
    components["Finding"]["properties"]["geometry"] = {"type": "string"}  # the front end narrows this one
    del schema["paths"]["/api/folders/{id}/"]
    checked = check_types(frontend, schema)
    assert checked.returncode != 0
    assert "Property 'colleagues' does not exist" in checked.stdout
    assert "Types of property 'geometry' are incompatible" in checked.stdout
    assert "/api/folders/{id}/" in checked.stdout


def test_the_bundle_builds_without_the_generated_types(frontend):
    built = npm_run(frontend, "build")
    assert built.returncode == 0, built.stderr
    assert (frontend.parent / "platform/coverslip_site/static/app/viewer.js").is_file()
