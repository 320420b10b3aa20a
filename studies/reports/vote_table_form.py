"""What the form of an uploaded analysis shows: its files, her choices, and a menu for each column and answer."""

from dataclasses import dataclass
from typing import Any

from coverslip.jobs.models import Job
from coverslip.records import from_json
from coverslip.slides.names import with_names
from coverslip.stats import layout
from coverslip.stats.study import NOT_CLASSIFIABLE
from coverslip.stats.table_contents import Column, FoundAnswer, TableContents
from coverslip.wording import counted
from studies.reports.vote_table_uploads import file_notes_of, options_of

ROLE_LABELS = {
    layout.READER: "A reader",
    layout.TRUTH: "The known truth",
    layout.MODEL: "A model’s answers or scores",
    layout.PATIENT: "The patient",
    layout.IGNORE: "Leave it out",
}
MEANING_LABELS = {
    layout.ANSWER: "An answer of its own",
    NOT_CLASSIFIABLE: "Not classifiable",
    layout.MISSING_VOTE: "No vote was given",
}
OPTION_CHOICES = {
    "consensus_choices": {
        "median": "median",
        "majority": "majority",
        "dawid-skene": "weighted by reliability (Dawid-Skene)",
    },
    "reference_choices": {"truth": "the truth", "consensus": "the consensus"},
    "endpoint_choices": {
        "both": "sensitivity and specificity",
        "sensitivity": "sensitivity",
        "specificity": "specificity",
        "accuracy": "accuracy",
    },
}
MAX_SYNONYMS = 20


@dataclass(frozen=True)
class Menu:
    """A row of the form. One without `choices` cannot be changed, and one with a `doubt` has none selected."""

    name: str
    detail: str
    doubt: str
    choices: dict[str, str]
    """Each item of the option's list, with its label."""
    selected: str


def form_context(job: Job) -> dict[str, Any]:
    options = options_of(job)
    paths = options.paths()
    context: dict[str, Any] = {
        **OPTION_CHOICES,
        "options": options,
        "files": {name: path.name for name, path in paths.items() if path.is_file()},
        "lost": {name: path.name for name, path in paths.items() if not path.is_file()},
        "margin": _as_percent(options.margin),
        "prevalence": _as_percent(options.prevalence),
    }
    if "contents" in job.result and file_notes_of(job).exists():
        contents = from_json(with_names(job.result["contents"], None), TableContents)
        columns = [_column_menu(column) for column in contents.columns]
        answers = [_answer_menu(answer, contents.answers) for answer in contents.answers]
        context |= {"columns": columns, "answers": answers}
        context["has_doubts"] = any(menu.doubt for menu in (*columns, *answers))
    return context


def _as_percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.10g}"


def _column_menu(column: Column) -> Menu:
    examples = ", ".join(example[:40] for example in column.examples)
    if column.role not in layout.ROLES:
        return Menu(column.name, examples, "", {}, f"The {column.role}")
    roles = [role for role in ROLE_LABELS if column.may_be_reader or role != layout.READER]
    choices = {layout.as_item(column.name, role): ROLE_LABELS[role] for role in roles}
    selected = "" if column.doubt else layout.as_item(column.name, column.role)
    return Menu(column.name, examples, column.doubt, choices, selected)


def _answer_menu(answer: FoundAnswer, answers: list[FoundAnswer]) -> Menu:
    labels = dict(MEANING_LABELS)
    if answer.name.casefold() == NOT_CLASSIFIABLE:
        del labels[layout.ANSWER]
    others = [other for other in answers if other.meaning == layout.ANSWER and other is not answer]
    others.sort(key=lambda other: -other.votes)
    for name in (*(other.name for other in others[:MAX_SYNONYMS]), answer.meaning):
        labels.setdefault(name, f"The same as {name}")
    choices = {layout.as_item(answer.name, meaning): label for meaning, label in labels.items()}
    selected = "" if answer.doubt else layout.as_item(answer.name, answer.meaning)
    return Menu(answer.name, counted(answer.votes, "vote"), answer.doubt, choices, selected)
