"""Searching every byte under a folder for planted names, without any of the product's code."""

import gzip
import io
import json
import unicodedata
import zipfile
from collections import Counter
from urllib.parse import quote

from django.apps import apps


def needles(words):
    """In lower case as far as ASCII goes, as the bytes that are searched will be."""
    found = set()
    for word in words:
        for cased in (word.lower(), word.upper()):
            for text in (unicodedata.normalize("NFC", cased), unicodedata.normalize("NFD", cased)):
                escaped = json.dumps(text)[1:-1]
                found |= {text.encode(), text.encode("utf-16-le"), text.encode("utf-16-be"), quote(text).encode()}
                found |= {escaped.encode(), json.dumps(escaped)[1:-1].encode()}
                found |= {text.encode("ascii", "xmlcharrefreplace"), text.encode("cp1252", "ignore")}
    return {needle.lower() for needle in found}


def unpacked(content):
    """The bytes, and all names and bytes that are packed in them, to any depth."""
    yield content
    if content.startswith(b"\x1f\x8b"):
        yield from unpacked(gzip.decompress(content))
    elif content.startswith(b"PK") and zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield name.encode()
                yield from unpacked(archive.read(name))


def occurrences(content, words):
    wanted = needles(words)
    return sum(piece.lower().count(needle) for piece in unpacked(content) for needle in wanted)


def in_files(folder, words):
    """How often the words occur in the name and the bytes of each file and folder."""
    found = Counter()
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        found[name] = occurrences(path.name.encode(), words)
        if path.is_symlink():
            found[name] += occurrences(bytes(path.readlink()), words)
        elif path.is_file():
            found[name] += occurrences(path.read_bytes(), words)
    return +found


def in_rows(words):
    found = Counter()
    for model in apps.get_models(include_auto_created=True):
        found[model._meta.label_lower] = occurrences(str(list(model._base_manager.values_list())).encode(), words)
    return +found
