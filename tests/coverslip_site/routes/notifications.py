from coverslip.notifications.models import NotificationKind
from coverslip.notifications.notifying import notify
from tests.coverslip_site.routes.roles import ADMIN, NOBODY, SIGNED_IN

FOR_SITE_ADMINS = {
    "api/people/<int:pk>/mail/": {"PATCH": NOBODY},
    "api/system/test-mail/": {"POST": NOBODY},
}
ROUTES = {
    "notifications/": {"GET": SIGNED_IN},
    "notifications/<int:notification_id>/": {"GET": SIGNED_IN},  # somebody else's leads to one's own list
    "api/notifications/": {"GET": SIGNED_IN},
    "api/notifications/unread/": {"GET": SIGNED_IN},
    "api/notifications/read/": {"POST": SIGNED_IN},
    "api/account/mail/": {"GET": SIGNED_IN, "PATCH": SIGNED_IN},
    "api/study-readers/<int:pk>/reminder/": {"POST": ADMIN},
    **FOR_SITE_ADMINS,
}


def objects(project, cast, made):
    slide = made["slides"]
    notify([cast.admin], NotificationKind.MENTIONED, project=project, path="/", by=cast.annotator, slide=slide)
    return {"<int:notification_id>": cast.admin.notifications.first().pk}
