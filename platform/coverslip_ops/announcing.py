"""What people are told because time has passed or a job has ended, and not because of a request."""

from coverslip.notifications.mailing import delete_old_news, give_up_waiting_mail, queue_news
from studies.design.reminders import announce_second_arms, remind_idle_readers
from training.rounds.announcing import announce_ended_rounds

ANNOUNCE_SECONDS = 10


def announce_what_is_due() -> None:
    announce_ended_rounds()
    announce_second_arms()
    remind_idle_readers()
    queue_news()
    delete_old_news()


def skip_mail_since_backup() -> None:
    """The restored database does not know what has been mailed since, so what is due by now shows in the site only."""
    announce_second_arms()
    remind_idle_readers()
    give_up_waiting_mail()
