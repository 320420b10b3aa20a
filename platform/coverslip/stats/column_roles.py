"""Decides who in a table of votes is a reader: by what the user has stated, by names, and by their values."""

from collections.abc import Mapping

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.stats import column_names, spelling
from coverslip.stats.answer_checks import is_no_decision
from coverslip.stats.answer_scale import AnswerScale
from coverslip.stats.derived_columns import find_derived
from coverslip.stats.foreign_columns import answer_values, find_foreign
from coverslip.stats.layout import IGNORE, READER, ROLES, TRUTH
from coverslip.stats.table_contents import EXAMPLES, Column
from coverslip.stats.vote_table import VoteTable
from coverslip.wording import listed

MAX_ROUNDS = 6
EXAMPLE_VOTES = 100_000


def parse_roles(roles: Mapping[str, str]) -> dict[str, str]:
    """The stated roles by the key of each name."""
    parsed = {}
    for name, role in roles.items():
        if spelling.key(role) not in ROLES:
            raise CoverslipError(f"'{role}' is no role for '{name}'. The roles are: {listed(ROLES, len(ROLES))}.")
        parsed[spelling.key(name)] = spelling.key(role)
    return parsed


def assign_roles(scale: AnswerScale, stated: Mapping[str, str]) -> tuple[VoteTable, list[Column]]:
    """The scale's table with only those who are readers beyond doubt, and what everything in it was taken for."""
    table = scale.table
    columns = []
    suspects = []
    for (key, code), examples in zip(table.readers.by_key.items(), _examples(table), strict=True):
        name = table.readers.names[code]
        role = stated.get(key) or (TRUTH if column_names.role_by_title(name) == TRUTH else READER)
        columns.append(Column(name, role, examples))
        suspects.append(role == READER and key not in stated)
    if any(suspects):
        _add_doubts(scale, columns, np.array(suspects))
    others = [code for code, column in enumerate(columns) if column.role != READER or column.doubt]
    for code in others:
        if columns[code].role not in (READER, IGNORE):
            table.case_columns.append(table.votes_as_column(code, columns[code].role))
    return table.without_readers(others), [*columns, *table.other_columns]


def _examples(table: VoteTable) -> list[list[str]]:
    """Each reader's first few distinct answers."""
    examples: list[list[str]] = [[] for _ in table.readers.names]
    votes = table.columns(slice(EXAMPLE_VOTES))
    for reader, answer in dict.fromkeys(zip(votes.reader.tolist(), votes.answer.tolist(), strict=True)):
        if len(examples[reader]) < EXAMPLES:
            examples[reader].append(table.answers.names[answer])
    return [sorted(names, key=spelling.natural_sort_key) for names in examples]


def _add_doubts(scale: AnswerScale, columns: list[Column], suspects: np.ndarray) -> None:
    """Whoever is doubted leaves the panel, and the rest are checked again: she may have hidden another."""
    in_panel = np.array([column.role == READER for column in columns])
    names = {column.name: code for code, column in enumerate(columns) if in_panel[code]}
    doubts = {}
    for name in column_names.unlike_readers(names):
        if suspects[names[name]]:
            doubts[names[name]] = "has a name that suggests something else"
    for _ in range(MAX_ROUNDS):
        in_panel[list(doubts)] = False
        found = _doubts_by_value(scale, in_panel, suspects & in_panel)
        if not found:
            break
        doubts |= found
    for code, doubt in doubts.items():
        columns[code].doubt = doubt


def _doubts_by_value(scale: AnswerScale, in_panel: np.ndarray, suspects: np.ndarray) -> dict[int, str]:
    table = scale.table
    non_answers = scale.non_answer_keys
    is_decision = np.array([key not in non_answers and not is_no_decision(key) for key in table.answers.by_key])
    votes = table.columns()
    counted = in_panel[votes.reader] & is_decision[votes.answer]
    if not counted.any():
        return {}
    if not counted.all():
        votes = table.columns(counted)
    if foreign := find_foreign(table, votes, suspects, scale.stated_keys | scale.aliases.keys()):
        return foreign
    codes = {table.readers.names[code]: code for code in np.flatnonzero(in_panel).tolist()}
    oddly_named = codes.get(column_names.odd_name(codes) or "")
    derived = find_derived(votes, answer_values(table), suspects, oddly_named)
    if derived and derived.is_convincing:
        return {derived.reader: derived.description}
    if derived:
        name = table.readers.names[derived.reader]
        scale.notes.append(
            f"'{name}' {derived.description}. With so little disagreement a reader may, so it counts as one. "
            "If it is none, say so (--roles)."
        )
    return {}
