"""The command that tries the mail server."""

import click

from coverslip.errors import CoverslipError
from coverslip.mail.delivery import send_test_mail_now
from coverslip_site.cli.base import Result, command


@command("send-test-mail")
@click.argument("address")
def send_test_mail(address: str) -> Result:
    """Send a mail from this machine, and say why if that fails."""
    if failure := send_test_mail_now(address):
        raise CoverslipError(failure)
    return {"summary": f"The mail server has taken a mail for {address}."}
