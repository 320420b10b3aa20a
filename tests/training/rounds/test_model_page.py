import re

from tests.support.helpers import annotated_slide, train
from training.versions.promotion import promote


def test_after_a_roll_back_the_pages_lead_with_the_version_in_use(project, cast, signed_in):
    for split in ("train", "validation"):
        annotated_slide(project, cast.annotator, split, split)
    client = signed_in(cast.annotator)

    def leads():
        model_page = client.get(f"/projects/{project.pk}/rounds/").content.decode()
        slides_page = client.get(f"/projects/{project.pk}/").content.decode()
        return re.search("<h2>(.*?)</h2>", model_page)[1], "Newest model" in slides_page

    first = train(project)
    promote(version=train(project), by=cast.admin)
    assert leads() == ("Did round 2 make it better?", True)
    promote(version=first, by=cast.admin)
    assert leads() == ("Version 1 is in use", False)
    train(project)
    assert leads() == ("Did round 3 make it better?", True)
