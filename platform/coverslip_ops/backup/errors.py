"""System errors as parts of a sentence, without a full stop."""


def describe_os_error(error: OSError) -> str:
    cause = error.strerror or str(error)
    return f"{cause} ({error.filename})" if error.filename else cause


def describe_database_error(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return first_line.rstrip(".")
