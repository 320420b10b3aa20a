"""Studies written as one string of answers for each reader. `?` is not classifiable, and a space no vote."""

from coverslip.stats.study import NOT_CLASSIFIABLE, Question, Study, Vote

BINARY = Question("-+", "binary", positive="+")


def by_case(answers):
    return {f"c{case}": NOT_CLASSIFIABLE if each == "?" else each for case, each in enumerate(answers) if each != " "}


def votes_of(readers, seconds=None):
    return [Vote(case, name, each, seconds) for name, own in readers.items() for case, each in by_case(own).items()]


def study_of(votes, question=BINARY, truth="", **more):
    return Study(question=question, votes=votes_of(votes), truth=by_case(truth), **more)
