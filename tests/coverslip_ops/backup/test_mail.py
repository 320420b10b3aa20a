from datetime import timedelta

from django.test import Client
from django.utils import timezone

from coverslip.notifications.models import Notification
from coverslip.notifications.notifying import notify
from coverslip.projects.letters import send_invitation
from coverslip_ops.backup.backup import back_up
from tests.support.mail import give_addresses, link_in
from tests.support.studies import labelled_slides, link_for, opened


def test_a_restore_mails_nothing_again_and_mailed_links_go_on_working(mail_server, project, cast, target, restore_anew):
    study = opened(project, labelled_slides(project, "pn"))
    link_for(study, "A", email="expert@elsewhere.example")
    [link] = mail_server.after()
    give_addresses(cast.annotator)
    notify([cast.annotator], "mentioned", project=project, path="/", by=cast.admin)
    send_invitation(project=project, role="annotator", by=cast.admin, email="newcomer@hospital.example")
    reader = study.readers.get(name="A")
    reader.readings.update(arm="assisted", opens_at=timezone.now() - timedelta(hours=1))
    back_up(target)
    assert len(mail_server.after(hours=1)) == 3
    restore_anew(old_home=True)
    assert mail_server.after(hours=1) == []
    assert Notification.objects.get().read_at is None
    assert Client().get(link_in(link)).status_code == 200
    notify([cast.annotator], "replied", project=project, path="/", by=cast.admin)
    assert len(mail_server.after(hours=1)) == 1
