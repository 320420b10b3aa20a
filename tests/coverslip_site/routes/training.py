from tests.coverslip_site.routes.roles import ADMIN, MARKUP, TEAM
from tests.support.helpers import annotated_slide, train, work
from tests.support.training.evaluations import add_test_slide, evaluated
from training.evaluation.cross_validation import start_cross_validation

ROUTES = {
    "projects/<int:pk>/rounds/": {"GET": TEAM},
    "rounds/<int:pk>/": {"GET": TEAM},
    "api/projects/<int:pk>/readiness/": {"GET": ADMIN},
    "api/projects/<int:pk>/rounds/": {"GET": TEAM, "POST": ADMIN},
    "api/projects/<int:pk>/proposed-test-cases/": {"GET": ADMIN, "POST": ADMIN},
    "api/slides/<int:pk>/predictions/": {"GET": TEAM, "POST": TEAM},
    "projects/<int:pk>/review/": {"GET": TEAM},
    "projects/<int:pk>/worklist/": {"GET": TEAM},
    "api/projects/<int:pk>/spots/": {"GET": TEAM},
    "api/projects/<int:pk>/spots/take/": {"POST": TEAM},
    "api/projects/<int:pk>/spots/answer/": {"POST": TEAM},
    "api/projects/<int:pk>/worklist/": {"GET": TEAM},
    "api/slides/<int:pk>/crop/": {"GET": TEAM},
    "cross-validations/<int:pk>/": {"GET": TEAM},
    "api/cross-validations/<int:pk>/": {"GET": TEAM},
    "api/projects/<int:pk>/cross-validations/": {"POST": ADMIN},
    "projects/<int:pk>/evaluations/": {"GET": ADMIN},
    "evaluations/<int:pk>/": {"GET": ADMIN},
    "api/projects/<int:pk>/evaluations/": {"GET": ADMIN, "POST": ADMIN},
    "api/evaluations/<int:pk>/": {"GET": ADMIN},
    "api/rounds/<int:pk>/": {"GET": TEAM},
    "api/versions/<int:pk>/report/": {"POST": ADMIN},
    "api/evaluations/<int:pk>/report/": {"POST": ADMIN},
    "api/versions/<int:pk>/promote/": {"POST": ADMIN},
    "api/versions/<int:pk>/predict/": {"POST": ADMIN},
    "api/versions/<int:pk>/mistakes/<int:index>/": {"GET": TEAM},
}


def objects(project, cast, made):
    version = train(project, seed=9)
    annotated_slide(project, cast.admin, "another", mpp=made["slides"].mpp)
    tried = start_cross_validation(project=project, by=None, method="darkness", folds=2)
    add_test_slide(project, cast.admin, "tested", missed=True, lab=MARKUP, mpp=made["slides"].mpp)
    work()
    return {"cross-validations": tried, "evaluations": evaluated(project, version=version.number)} | {
        "rounds": version.round,
        "versions": version,
        "predictions": made["slides"].predictions.get(),
    }
