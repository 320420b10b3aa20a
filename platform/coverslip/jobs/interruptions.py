"""What `Run` raises to leave a job's handler early. None is an `Exception`, so that no handler swallows it."""


class Stopped(BaseException):
    """The job was cancelled, or another attempt has taken it over."""


class Postponed(BaseException):
    """The job goes back into the queue, because more urgent work is waiting."""


class Waiting(BaseException):
    """The job frees its worker until its pieces are done."""
