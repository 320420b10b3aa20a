"""A new model or column fails here until archives know what to do with it."""

import re

from django.apps import apps
from django.db.models import JSONField

from coverslip_ops.archive import contents
from coverslip_ops.archive.contents import CARRIED, PERSON, carried_columns, related_table, table_model


def test_every_model_is_carried_or_left_out_for_a_reason():
    left_out = [table for tables in contents.LEFT_OUT.values() for table in tables]
    every = [model._meta.label_lower for model in apps.get_models(include_auto_created=True)]
    assert sorted([*CARRIED, *left_out]) == sorted(every)


def test_what_a_row_cannot_do_without_is_stored_before_it():
    for place, table in enumerate(CARRIED):
        needed = {related_table(field) for field in table_model(table)._meta.concrete_fields if not field.null}
        assert needed <= {"", PERSON, *CARRIED[:place]}, table


def test_every_json_column_is_known_to_hold_ids_or_none():
    for table in CARRIED:
        known = {*contents.EMBEDDED_IDS.get(table, ()), *contents.FREE_OF_IDS.get(table, ()), *contents.GEOMETRIES}
        assert {name for name, field in carried_columns(table).items() if isinstance(field, JSONField)} <= known, table


def test_no_column_that_sounds_like_a_secret_or_a_path_is_carried_unchecked():
    suspect = re.compile("digest|secret|token|password|path|folder|file|url")
    found = {(table, name) for table in CARRIED for name in carried_columns(table) if suspect.search(name)}
    assert found == {("slides.slide", "pixels_file"), ("slides.slide", "file_grid")}  # the grid has only numbers
