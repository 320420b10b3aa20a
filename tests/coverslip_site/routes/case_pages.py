from tests.coverslip_site.routes.roles import ADMIN, MARKUP, TEAM

ROUTES = {
    "cases/<int:pk>/": {"GET": TEAM},
    "cases/<int:pk>/report/": {"GET": TEAM},
    "slides/<int:pk>/beside/": {"GET": TEAM},
    "slides/<int:pk>/beside/<int:other>/": {"GET": TEAM},
    "api/cases/<int:pk>/details/": {"GET": TEAM, "PUT": ADMIN},
    "api/slides/<int:pk>/matches/<int:other>/": {"GET": TEAM, "PUT": TEAM},
    "api/slides/<int:pk>/label-image/": {"POST": ADMIN},
}


def objects(project, cast, made):
    slide = made["slides"]
    slide.case_details.create(title=MARKUP, value=MARKUP, private=False)
    return {"<int:other>": project.slides.filter(embargoes=None).exclude(pk=slide.pk).earliest("id").pk}
