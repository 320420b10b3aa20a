"""The items of CLAIM (2024 update), each with where the report answers it and what only its author can add."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from importlib.resources import files

from training.methods.results import Table

NOTE = (
    "CLAIM is the Checklist for Artificial Intelligence in Medical Imaging (2024 update, doi:10.1148/ryai.240300). "
    "The numbers are CLAIM's, and the words are ours. Journals ask for the official form."
)
IF_LACKING = {
    "training": "The version, or one that it continues from, was trained elsewhere. Ask those who trained it.",
    "test": "Score the version on the test cases, and download the report again.",
    "labels": "No slide's label was scored, so the report has no figure by slide or case.",
    "columns": "Add age, sex and the like as columns of a manifest, and download the report again.",
    "external": "No test case is known to come from a new laboratory. Name your external data, or say there are none.",
}


@dataclass(frozen=True)
class Item:
    """`where` holds only if the report has what the item `needs`, which is a key of `IF_LACKING`."""

    number: int
    topic: str
    where: str = ""
    yours: str = ""
    needs: str = ""


def checklist_items(available: Collection[str]) -> list[Item]:
    """The items as they stand for a report that has these keys of `IF_LACKING`."""
    items = []
    for number, entry in tomllib.loads(files(__package__).joinpath("claim.toml").read_text("utf-8")).items():
        item = Item(int(number), **entry)
        if item.needs and item.needs not in available:
            item = Item(item.number, item.topic, yours=f"{IF_LACKING[item.needs]} {item.yours}".strip())
        items.append(item)
    return items


def checklist_table(items: list[Item]) -> Table:
    rows = [[item.number, item.topic, _status(item), item.where, item.yours] for item in items]
    return Table("CLAIM checklist", NOTE, ["Item", "Topic", "Answered", "Where in this report", "For you to add"], rows)


def _status(item: Item) -> str:
    if not item.where:
        return "Only by you"
    return "In part" if item.yours else "Yes"
