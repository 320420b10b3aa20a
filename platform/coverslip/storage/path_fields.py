"""Keeps the paths of waiting uploads valid when the home folder is moved."""

import re
from functools import partial
from typing import Any

from django.conf import settings

from coverslip.json_fields import ConvertingJSONField
from coverslip.references import map_text

PLACEHOLDER = "COVERSLIP_HOME"


def rebase_uploads(document: Any, old_home: str, new_home: str) -> Any:
    """A copy of a JSON document in which the paths of uploads lie in another home folder."""
    upload = re.compile(re.escape(old_home) + r"(?=/uploads/[0-9a-f]{32}(/|\Z))")
    return map_text(document, partial(_replace_start, pattern=upload, new_start=new_home))


def _replace_start(text: str, pattern: re.Pattern[str], new_start: str) -> str:
    match = pattern.match(text)
    return new_start + text[match.end() :] if match else text


class UploadPathsField(ConvertingJSONField[Any]):
    """A JSON column in which the paths of uploads are stored without the home folder."""

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        document = super().from_db_value(value, expression, connection)
        return rebase_uploads(document, PLACEHOLDER, str(settings.HOME))

    def get_prep_value(self, value: Any) -> Any:
        return super().get_prep_value(rebase_uploads(value, str(settings.HOME), PLACEHOLDER))
