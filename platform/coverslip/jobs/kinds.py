"""Kinds of job. A feature declares its own in its `jobs.py`, with the type of their arguments."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Generic, TypedDict, TypeVar, cast

from coverslip.discovery import feature_modules
from coverslip.jobs.models import Job, Queue

Arguments = TypeVar("Arguments", bound=Mapping[str, Any])

_declared: dict[str, "JobKind[Any]"] = {}


class NoArguments(TypedDict):
    pass


@dataclass
class JobKind(Generic[Arguments]):
    """A kind of job. Creating one registers it.

    `handler` is the path of a function that takes the `Run` and the arguments, and returns the job's result. It may be
    run again after an interruption. As only its path is given, submitting a job imports none of its code.
    """

    name: str
    queue: Queue
    handler: str
    names_files: bool = False
    """Its result and its cause of failure may name files, and so are stored as `FileNote` rows."""
    file_arguments: tuple[str, ...] = ()
    """The arguments that name files or cases. They are deleted once the job is done."""

    def __post_init__(self) -> None:
        _declared[self.name] = self

    def without_file_arguments(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in arguments.items() if name not in self.file_arguments}

    def typed_arguments(self, job: Job) -> Arguments:
        return cast(Arguments, job.arguments)


@cache
def job_kinds() -> Mapping[str, JobKind[Any]]:
    """Every feature's kinds of job, by name."""
    for module in feature_modules("jobs"):
        import_module(module)
    return _declared
