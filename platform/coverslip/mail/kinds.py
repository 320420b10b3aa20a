"""Kinds of mail. A feature declares its own in its `letters.py`.

A mail names no patient, so a letter holds nothing that people have typed, apart from the names of colleagues. Even the
title of a project or a study may be a patient's name.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from coverslip.accounts.models import User
from coverslip.discovery import feature_modules
from coverslip.mail.models import Mail

_declared: dict[str, "MailKind"] = {}


@dataclass(frozen=True)
class SecretLink:
    """Stands in a letter for the mail's link, whose secret is made only as it is sent."""

    route: str


@dataclass(frozen=True)
class Letter:
    subject: str
    paragraphs: Sequence[str | SecretLink]


@dataclass(frozen=True)
class MailKind:
    """Creating one registers it. `compose` is called at each attempt, and returns None if the mail is outdated."""

    name: str
    compose: Callable[[Mail], Letter | None]

    def __post_init__(self) -> None:
        _declared[self.name] = self


@cache
def mail_kinds() -> Mapping[str, MailKind]:
    for module in feature_modules("letters"):
        import_module(module)
    return _declared


def colleague(user: User | None, otherwise: str) -> str:
    """A person's name on one line."""
    return " ".join(str(user).split()) if user else otherwise
