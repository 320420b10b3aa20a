from uuid import UUID

from tests.coverslip_site.routes.roles import TEAM
from training.predictions.models import Finding

ROUTES = {
    "shapes/<uuid:pk>/similar/": {"GET": TEAM},
    "findings/<int:pk>/similar/": {"GET": TEAM},
    "api/slides/<int:pk>/similar/": {"POST": TEAM},
    "api/slides/<int:pk>/similar/proposal/": {"POST": TEAM},
    "api/slides/<int:pk>/similar/answers/<uuid:answer_id>/": {"PUT": TEAM},
    "api/projects/<int:pk>/similar/coverage/": {"GET": TEAM},
}


def objects(project, cast, made):
    finding = Finding.objects.filter(prediction__slide=made["slides"]).earliest("id")
    return {"findings": finding, "<uuid:answer_id>": UUID(int=7)}
