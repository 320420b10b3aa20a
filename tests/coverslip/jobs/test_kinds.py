import pkgutil
from importlib import import_module
from typing import get_args, get_type_hints

from coverslip.discovery import feature_modules
from coverslip.jobs.kinds import JobKind


def test_each_kind_names_a_handler_that_takes_its_arguments():
    """A handler is named by its path, which neither the linter nor mypy follows."""
    modules = map(import_module, feature_modules("jobs"))
    kinds = [value for module in modules for value in vars(module).values() if isinstance(value, JobKind)]
    assert len({kind.name for kind in kinds}) == len(kinds) > 20
    for kind in kinds:
        (declared,) = get_args(kind.__orig_class__)
        assert get_type_hints(pkgutil.resolve_name(kind.handler))["arguments"] == declared, kind.name
