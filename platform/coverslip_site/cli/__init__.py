"""The `coverslip` command. Django's own commands (check, shell, makemigrations, ...) work through it too."""

import pkgutil
import sys
from importlib import import_module

from coverslip_site.startup import set_up_django


def main() -> None:
    try:
        set_up_django()
    except OSError as error:
        sys.exit(f"Error: Coverslip cannot keep its data in {error.filename}: {error.strerror}. Set COVERSLIP_HOME.")

    from django.core import management

    from coverslip_site.cli.base import coverslip

    for module in pkgutil.iter_modules(__path__):  # each registers its commands
        import_module(f"{__name__}.{module.name}")
    name = sys.argv[1] if len(sys.argv) > 1 else ""
    if name not in coverslip.commands and name in management.get_commands():
        management.execute_from_command_line()
    else:
        coverslip(prog_name="coverslip")
