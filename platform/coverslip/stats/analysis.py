"""All statistics of a study."""

from dataclasses import dataclass
from typing import Any

from coverslip.stats.study import Study


@dataclass(frozen=True)
class Results:
    study: Study

    def as_json(self) -> dict[str, Any]:
        raise NotImplementedError


def analyse(study: Study) -> Results:
    raise NotImplementedError
