from coverslip.accounts.models import User
from coverslip.accounts.passwords import issue_reset_link
from tests.coverslip_site.routes.roles import ADMIN, ANYONE, MARKUP, NOBODY, SIGNED_IN

MANAGING = {  # for site admins alone
    "people/": {"GET": NOBODY},
    "people/<int:pk>/": {"GET": NOBODY},
    "api/people/": {"GET": NOBODY},
    "api/people/<int:pk>/": {"GET": NOBODY, "PATCH": NOBODY},
    "api/people/<int:pk>/reset-link/": {"POST": NOBODY},
    "api/people/<int:pk>/second-factor/": {"DELETE": NOBODY},
    "api/people/<int:pk>/tokens/": {"GET": NOBODY},
    "api/people/<int:pk>/tokens/<int:token_id>/": {"DELETE": NOBODY},
}
ROUTES = {
    "sign-in/": {"GET": ANYONE, "POST": ANYONE, "PUT": ANYONE},
    "sign-in/code/": {"GET": ANYONE, "POST": ANYONE},
    "sign-in/second-factor/": {"GET": ANYONE, "POST": ANYONE},
    "sign-in/oidc/": {"POST": ANYONE},
    "sign-in/oidc/callback/": {"GET": ANYONE},
    "sign-out/": {"POST": SIGNED_IN},
    "join/<str:secret>/": {"GET": ANYONE, "POST": ANYONE},
    "reset/<str:reset_secret>/": {"GET": ANYONE, "POST": ANYONE},
    "access-ended/": {"GET": SIGNED_IN},
    "account/": {"GET": SIGNED_IN, "POST": SIGNED_IN},
    "account/second-factor/": {"GET": SIGNED_IN, "POST": SIGNED_IN},
    "account/oidc/": {"POST": SIGNED_IN},
    "api/tokens/": {"GET": SIGNED_IN, "POST": SIGNED_IN},
    "api/tokens/<int:pk>/": {"DELETE": ADMIN},  # the token is the admin's own
    **MANAGING,
}


def objects(project, cast, made):
    forgetful = User.objects.create_user("forgetful", first_name=MARKUP)
    return {"people": cast.annotator, "<str:reset_secret>": issue_reset_link(user=forgetful, by=None)}
