"""Reading a list of class names as people type or paste it."""

import re

SEPARATOR = re.compile(r"[,;\t\r\n，、；]")
LIST_MARK = re.compile(r"\A([-*–]|\d{1,2}[.)]|and) |\A[•·] ?")
QUOTED = re.compile("""["'“„‘](.*)["'”“’]""")


def split_class_names(text: str) -> list[str]:
    """The names, one a line or with commas between, without the bullets, numbers and quotation marks of a list."""
    names = []
    for entry in SEPARATOR.split(text):
        name = LIST_MARK.sub("", " ".join(entry.split()))
        if quoted := QUOTED.fullmatch(name):
            name = quoted[1].strip()
        if name:
            names.append(name)
    return names
