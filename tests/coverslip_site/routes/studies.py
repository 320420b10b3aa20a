from studies.design.links import issue_link
from studies.design.stages import close_study
from tests.coverslip_site.routes.roles import ADMIN, ANYONE, MARKUP, READER, SIGNED_IN
from tests.support.studies import draft, labelled_slide, opened, reading_of, vote

CASE = "api/readings/<uuid:pk>/cases/<int:place>/"
ROUTES = {
    "projects/<int:pk>/studies/": {"GET": ADMIN},
    "studies/<int:pk>/": {"GET": ADMIN},
    "studies/<int:pk>/cases/": {"GET": ADMIN},
    "studies/<int:pk>/pick/": {"GET": ADMIN},
    "read/<str:key>/": {"GET": ANYONE, "POST": ANYONE},
    "readings/<uuid:pk>/": {"GET": READER},
    "api/projects/<int:pk>/studies/": {"GET": ADMIN, "POST": ADMIN},
    "api/studies/<int:pk>/": {"GET": ADMIN, "PATCH": ADMIN, "DELETE": ADMIN},
    "api/studies/<int:pk>/candidates/": {"GET": ADMIN},
    "api/studies/<int:pk>/cases/": {"GET": ADMIN, "POST": ADMIN, "DELETE": ADMIN},
    "api/studies/<int:pk>/samples/": {"POST": ADMIN},
    "api/studies/<int:pk>/readers/": {"GET": ADMIN, "POST": ADMIN},
    "api/studies/<int:pk>/review/": {"GET": ADMIN},
    "api/studies/<int:pk>/predict/": {"POST": ADMIN},
    "api/studies/<int:pk>/open/": {"POST": ADMIN},
    "api/studies/<int:pk>/close/": {"POST": ADMIN},
    "api/studies/<int:pk>/results/": {"GET": ADMIN},
    "api/studies/<int:pk>/votes/": {"GET": ADMIN},
    "api/studies/<int:pk>/history/": {"GET": ADMIN},
    "api/studies/<int:pk>/key/": {"GET": ADMIN},
    "api/studies/<int:pk>/report/": {"GET": ADMIN},
    "api/studies/<int:pk>/figures/<slug:figure>/": {"GET": ADMIN},
    "api/study-cases/<int:pk>/": {"DELETE": ADMIN},
    "api/study-readers/<int:pk>/": {"DELETE": ADMIN},
    "api/study-readers/<int:pk>/link/": {"POST": ADMIN, "DELETE": ADMIN},
    "api/readings/": {"GET": SIGNED_IN},
    "api/readings/<uuid:pk>/": {"GET": READER},
    "api/readings/<uuid:pk>/hand-in/": {"POST": READER},
    CASE: {"GET": READER},
    CASE + "picture/": {"GET": READER},
    CASE + "tiles/<int:level>/<int:column>/<int:row>/": {"GET": READER},
    CASE + "slides/<int:number>/": {"GET": READER},
    CASE + "slides/<int:number>/picture/": {"GET": READER},
    CASE + "slides/<int:number>/tiles/<int:level>/<int:column>/<int:row>/": {"GET": READER},
    CASE + "vote/": {"PUT": READER},
}


def objects(project, cast, made):
    slide = labelled_slide(project, "read", "positive", lab=MARKUP)
    named = {"name": MARKUP, "question": MARKUP, "instructions": MARKUP, "version": None}
    named |= {"answers": [MARKUP, "negative"], "positive": MARKUP}
    closed = opened(project, [slide], [MARKUP, "B"], **named)
    vote(closed, MARKUP, [MARKUP])
    vote(closed, "B", "n")
    close_study(study=closed, by=None)
    ongoing = opened(project, [slide], [cast.reader, "Outside " + MARKUP], **named)
    outside = ongoing.readers.last()
    return {
        "studies": closed,
        "study-cases": draft(project, [slide], **named).items.get(),
        "study-readers": outside,
        "readings": reading_of(ongoing, ongoing.readers.first().name),
        "<str:key>": issue_link(reader=outside, by=None),
        "<slug:figure>": "votes",
    }
