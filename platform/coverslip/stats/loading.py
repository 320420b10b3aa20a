"""Loads a study from tables of votes, truth and scores, made anywhere."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.stats import spelling
from coverslip.stats.answer_checks import found_answers
from coverslip.stats.answer_scale import AnswerScale
from coverslip.stats.case_tables import CaseFacts
from coverslip.stats.column_roles import assign_roles, parse_roles
from coverslip.stats.layout import ANSWER, READER, Layout
from coverslip.stats.study import EXPERT, FIRST_OPINION, Question, Reader, Study, Vote
from coverslip.stats.study_key import StudyKey, read_key
from coverslip.stats.table_contents import TableContents
from coverslip.stats.vote_reader import read_votes
from coverslip.stats.vote_table import VoteTable, refuse_duplicates
from coverslip.wording import listed

__all__ = ["Layout", "StudyLoader", "Tables", "load_study"]

MAX_GROUPS = 20
MAX_VOTES = 5_000_000
ADJUDICATOR = "adjudicator"
KEY_WITHOUT_DESIGN = (
    "This key does not hold its study's design, so the defaults apply. To get the study's own report, download the key "
    "again, or give the study's choices as options."
)


@dataclass(frozen=True)
class Tables:
    """`assisted` and `adjudications` are tables of votes too."""

    votes: Path
    truth: Path | None = None
    scores: Path | None = None
    assisted: Path | None = None
    adjudications: Path | None = None


def load_study(
    votes: Path,
    *,
    truth: Path | None = None,
    scores: Path | None = None,
    layout: Layout | None = None,
    limit: int = MAX_VOTES,
) -> tuple[Study, list[str]]:
    """The study, and notes on what was assumed or passed over."""
    loader = StudyLoader(Tables(votes, truth, scores), layout or Layout(), limit)
    return loader.study(), loader.notes


class StudyLoader:
    """Making one reads the votes, and `contents` then says what they hold. `study` refuses while a doubt is open."""

    def __init__(self, tables: Tables, layout: Layout, limit: int = MAX_VOTES) -> None:
        self.tables = tables
        self.limit = limit
        self.notes: list[str] = []
        roles = parse_roles(layout.roles)
        whole_table = read_votes(tables.votes, limit, roles)
        self.key = self._find_key()
        self.design = self.key.design if self.key else None
        self._keeps_question = not (layout.scale or layout.order or layout.unordered or layout.positive)
        self.layout = _with_design(layout, self.design.question) if self.design else layout
        if self.key:  # Coverslip wrote the votes, so whoever is in them is a reader
            roles = dict.fromkeys(whole_table.readers.by_key, READER) | roles
        self.table, columns = assign_roles(AnswerScale(whole_table, self.layout, self.notes), roles)
        self.scale = AnswerScale(self.table, self.layout, self.notes)
        self.contents = TableContents(self.table.name, columns, found_answers(self.scale))

    def _find_key(self) -> StudyKey | None:
        for path in dict.fromkeys([self.tables.scores, self.tables.truth]):
            if path and (key := read_key(path)):
                return key
        return None

    def study(self) -> Study:
        self._refuse_open_questions()
        for case in self.key.cases if self.key else ():
            self.table.cases[case]  # looking it up adds it: the study's report counts cases that nobody read
        facts = CaseFacts(self.scale, from_key=self.key is not None)
        truth_cells = facts.truth_cells(self.tables.truth)
        question = self.scale.infer_question([cell.text for cell in truth_cells.values()])
        if self.design and self._keeps_question and not self.layout.ratings:
            question = self.design.question
        unassisted, assisted = self._votes_by_arm(self.table)
        study = replace(
            self.design or Study(question=question, votes=(), title=Path(self.table.name).stem),
            question=question,
            votes=unassisted,
            assisted=assisted + self._further_votes(self.tables.assisted),
            truth=facts.parse_truth(truth_cells, question),
            cases=self._cases(unassisted + assisted, facts),
            readers=self._readers(),
            patients=facts.patients,
            models=facts.models(self.tables.scores, question),
        )
        study = self._with_adjudications(study)
        return self._as_in_key(study) if self.key else study

    def _refuse_open_questions(self) -> None:
        table = self.table
        known = {spelling.key(column.name) for column in self.contents.columns}
        for name in self.layout.roles:
            if spelling.key(name) not in known:
                names = listed([column.name for column in self.contents.columns], 12)
                raise CoverslipError(f"{table.name} has no column or reader '{name}'. It has: {names}.")
        if faults := (spelling.FAULTS & table.answers.by_key.keys()) - self.scale.non_answer_keys:
            fault = min(faults)
            location = table.first_location(table.answers.by_key[fault])
            raise CoverslipError(f"{location}: {fault.upper()} is a spreadsheet's error, and no answer.")
        if question := self.contents.question():
            raise CoverslipError(question)
        if not table.rows:
            raise CoverslipError(f"Nobody in {table.name} is left as a reader.")

    def _votes_by_arm(self, table: VoteTable) -> tuple[list[Vote], list[Vote]]:
        """The unassisted and the assisted votes."""
        answers = self._parse_answers(table)
        columns = table.columns()
        kept = np.array([bool(answer) for answer in answers])[columns.answer]
        if not kept.any():
            raise CoverslipError(f"{table.name} has no votes below its header.")
        refuse_duplicates(table, kept)
        case_names = np.array(table.cases.names, object)
        reader_names = np.array(table.readers.names, object)
        answer_names = np.array(answers, object)
        seconds = np.array(table.seconds or [None] * len(kept), object)

        def votes_in(arm: int) -> list[Vote]:
            rows = kept & (columns.arm == arm)
            cases = case_names[columns.case[rows]]
            readers = reader_names[columns.reader[rows]]
            return list(map(Vote, cases, readers, answer_names[columns.answer[rows]], seconds[rows]))

        return votes_in(0), votes_in(1)

    def _parse_answers(self, table: VoteTable) -> list[str]:
        """The answer for each code of the table's answers, and empty text for a missing vote."""
        answers = []
        for key, code in table.answers.by_key.items():
            name = table.answers.names[code]
            if key in self.scale.empty_keys:
                answers.append("")
            else:
                answers.append(self.scale.find(name) or self.scale.parse(name, table.first_location(code)))
        return answers

    def _further_votes(self, path: Path | None) -> list[Vote]:
        """The votes of a second table, with cases and readers spelt as in the first."""
        if path is None:
            return []
        table = read_votes(path, self.limit, {})
        for names, first_names in ((table.cases, self.table.cases), (table.readers, self.table.readers)):
            for key in names.by_key.keys() & first_names.by_key.keys():
                names.names[names.by_key[key]] = first_names.names[first_names.by_key[key]]
        if unknown := table.cases.by_key.keys() - self.table.cases.by_key.keys():
            raise CoverslipError(f"{path.name} has cases that {self.table.name} lacks: {listed(sorted(unknown))}.")
        unassisted, assisted = self._votes_by_arm(table)
        return unassisted + assisted

    def _cases(self, votes: list[Vote], facts: CaseFacts) -> list[str]:
        """Those of the key in its order, or else those with votes. The others get a note."""
        names = self.table.cases.names
        if self.key:
            return [names[self.table.cases[case]] for case in self.key.cases]
        voted = {vote.case for vote in votes}
        facts.note_cases_without_votes(self.table.name, [case for case in names if case not in voted])
        return [case for case in names if case in voted]

    def _readers(self) -> list[Reader]:
        """In the order of the key's design, or else the experts first, and then by group and name."""
        readers = {spelling.key(reader.name): reader for reader in (self.design.readers if self.design else ())}
        for column in self.contents.columns:
            if column.role != READER:
                readers.pop(spelling.key(column.name), None)
        groups = self.table.groups | {self._reader_name(name): group for name, group in self.layout.groups.items()}
        flagged = set(map(self._reader_name, self.layout.flagged))
        for key, name in zip(self.table.readers.by_key, self.table.readers.names, strict=True):
            reader = readers.get(key, Reader(name))
            group = spelling.key(groups.get(name, reader.group)).replace("experts", EXPERT)
            flag = "supplied training labels" if name in flagged else reader.flag
            readers[key] = replace(reader, name=name, group=group, flag=flag)
        found = list(readers.values())
        if len({reader.group for reader in found}) > MAX_GROUPS:
            raise CoverslipError(f"{self.table.name} has more than the limit of {MAX_GROUPS} groups of readers.")
        if all(reader.group != EXPERT for reader in found):
            raise CoverslipError(f"No reader is in the group '{EXPERT}', which forms the consensus. Name its readers.")
        if not self.design:
            found.sort(
                key=lambda reader: (reader.group != EXPERT, reader.group, spelling.natural_sort_key(reader.name))
            )
        return found

    def _reader_name(self, name: str) -> str:
        readers = self.table.readers
        code = readers.by_key.get(spelling.key(name))
        if code is None:
            raise CoverslipError(f"{self.table.name} has no reader '{name}'. It has: {listed(readers.names, 12)}.")
        return readers.names[code]

    def _with_adjudications(self, study: Study) -> Study:
        """They come from the key, from a table of their own, or from a reader in the group `ADJUDICATOR`."""
        adjudications = {}
        for case, (location, cell) in self.key.adjudications.items() if self.key else ():
            adjudications[self.table.cases.names[self.table.cases[case]]] = self.scale.parse(cell, location)
        votes = self._further_votes(self.tables.adjudications)
        names = {reader.name for reader in study.readers if reader.group == ADJUDICATOR}
        if names:
            votes += [vote for vote in study.votes if vote.reader in names]
            readers = [reader for reader in study.readers if reader.name not in names]
            study = replace(study, readers=readers, votes=[vote for vote in study.votes if vote.reader not in names])
        names |= {vote.reader for vote in votes}
        if len(names) > 1:
            raise CoverslipError(f"A study has one adjudicator, not {listed(sorted(names))}.")
        adjudications |= {vote.case: vote.answer for vote in votes}
        return replace(study, adjudications=adjudications, adjudicator=min(names, default=study.adjudicator))

    def _as_in_key(self, study: Study) -> Study:
        labels_vote = any(reader.name == FIRST_OPINION for reader in study.readers)
        if labels_vote and self.tables.truth and read_key(self.tables.truth):
            study = replace(study, truth={})  # the labels vote, so they are not also the truth
        if self.design is None:
            self.notes.append(KEY_WITHOUT_DESIGN)
            return study
        choosers = {model.name for model in self.design.models if model.chose_cases}
        return replace(study, models=[replace(model, chose_cases=model.name in choosers) for model in study.models])


def _with_design(layout: Layout, question: Question) -> Layout:
    """What the user states goes before the study's own question."""
    return replace(
        layout,
        scale=layout.scale or question.scale,
        order=layout.order or question.answers,
        unordered=layout.unordered or list(question.unordered),
        positive=layout.positive or question.positive,
        meanings=dict.fromkeys(question.answers, ANSWER) | dict(layout.meanings),
    )
