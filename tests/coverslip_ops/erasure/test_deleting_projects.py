import pytest

from annotations.labels.answers import label_slide
from coverslip.projects.lifecycle import create_project
from coverslip.projects.models import Project
from tests.support.helpers import add_slide, draw, picture, work
from training.rounds.lifecycle import start_untrained_round


@pytest.fixture
def delete(signed_in):
    def post(project, by, name):
        return signed_in(by).post(f"/api/projects/{project.pk}/erasure/", {"name": name})

    return post


def test_a_project_made_by_mistake_goes_with_its_files_and_no_others(slide, cast, home, delete):
    mistake = create_project(name="Mistake", template="focal-stack", by=cast.admin)
    add_slide(mistake, "field", picture(64, 64, [(20, 20, 32, 32)]))
    start_untrained_round(mistake)
    assert "have not ended" in delete(mistake, cast.admin, "Mistake").json()["detail"]
    work()
    assert len(list(home.glob(f"*/{mistake.pk}/*"))) >= 2
    assert "exactly" in delete(mistake, cast.admin, "Nails").json()["detail"]
    assert delete(mistake, cast.admin, "Mistake").status_code == 204
    assert not Project.objects.filter(pk=mistake.pk).exists()
    assert (list(home.glob(f"*/{mistake.pk}")), slide.path.exists()) == ([], True)


def test_a_project_with_somebodys_work_stays(project, slide, cast, delete):
    label_slide(slide=slide, answer="negative", by=cast.annotator)
    assert "(people's labels)" in delete(project, cast.admin, "Nails").json()["detail"]
    draw(slide, cast.annotator, "tinea", (0, 0, 9, 9))
    assert "shapes" in delete(project, cast.admin, "Nails").json()["detail"]
