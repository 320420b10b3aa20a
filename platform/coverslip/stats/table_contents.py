"""What each column and answer of a table of votes was taken for, and the questions that are still open."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from coverslip.stats.layout import ANSWER, IGNORE, MISSING_VOTE, MODEL, PATIENT, READER, TRUTH, as_item
from coverslip.stats.study import NOT_CLASSIFIABLE
from coverslip.wording import counted, listed

EXAMPLES = 6
MAX_QUESTIONS = 5
ROLE_HEADINGS = {TRUTH: "The truth", MODEL: "Taken as a model", PATIENT: "The patients", IGNORE: "Left out"}


@dataclass
class Column:
    """A column or, in a table with a row for each vote, also a name in the column of readers."""

    name: str
    role: str
    """One of `layout.ROLES`, or what a column is whose role cannot be changed, such as "case"."""
    examples: list[str]
    may_be_reader: bool = True
    doubt: str = ""
    """Why it may be no reader. It ends the sentence "NAME ..."."""


@dataclass
class FoundAnswer:
    name: str
    votes: int
    meaning: str
    """As in `Layout.meanings`."""
    location: str = ""
    doubt: str = ""
    """Why it may be no answer. It ends the sentence "NAME ...", and comes with the `location` of its first vote."""


@dataclass
class TableContents:
    file: str
    columns: list[Column]
    answers: list[FoundAnswer]

    def names(self, role: str) -> list[str]:
        return [column.name for column in self.columns if column.role == role]

    def sentences(self, most: int) -> list[str]:
        """They name the readers, the answers and all that was not counted: at most so many of each."""
        readers = self.names(READER)
        sentences = [f"Taken as {counted(len(readers), 'reader')}: {listed(readers, most)}."]
        sentences.append(f"Answers found: {listed(map(_describe_answer, self.answers), most)}.")
        for role, heading in ROLE_HEADINGS.items():
            if names := self.names(role):
                sentences.append(f"{heading}: {listed(names, most)}.")
        return sentences

    def question(self) -> str:
        """What must be answered before the table can be analysed, with the options that answer it. Often empty."""
        return " ".join([*self._column_question(), *self._answer_question()])

    def _column_question(self) -> Iterator[str]:
        doubted = [column for column in self.columns if column.doubt][:MAX_QUESTIONS]
        if not doubted:
            return
        for column in doubted:
            yield f"{self.file}: is '{column.name}' a reader? It {column.doubt}."
        items = ",".join(as_item(column.name, IGNORE) for column in doubted)
        yield f"Answer with --roles {shlex.quote(items)}, or with reader, truth or model in place of ignore."

    def _answer_question(self) -> Iterator[str]:
        doubted = [answer for answer in self.answers if answer.doubt][:MAX_QUESTIONS]
        if not doubted:
            return
        for answer in doubted:
            yield f"{answer.location}: '{answer.name}' {answer.doubt}. What does it mean?"
        items = ",".join(as_item(answer.name, MISSING_VOTE) for answer in doubted)
        yield (
            f"Answer with --meanings {shlex.quote(items)} if no vote was given. In place of missing you can put "
            f"'{NOT_CLASSIFIABLE}', the answer that was meant, or the word 'answer' if it is one of its own."
        )


def _describe_answer(answer: FoundAnswer) -> str:
    votes = counted(answer.votes, "vote")
    if answer.meaning in (ANSWER, answer.name):
        return f"{answer.name} ({votes})"
    return f"{answer.name} ({votes}, counted as {answer.meaning})"
