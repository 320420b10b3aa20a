class CoverslipError(Exception):
    """A refusal whose text is written for the user: the cause and, where there is one, the way out."""


class DamagedFile(CoverslipError):
    """An archive or a model file is damaged. The text follows "the file is damaged:"."""


class InstallationFault(CoverslipError):
    """A model or a setting is at fault, not the file at hand, so a job that goes through many files stops."""
