import pytest

from tests.support.general import cells_project, layered_slide, regions_project, slide_of_cells
from tests.support.helpers import train, work


@pytest.fixture
def cells(cast):
    """A project with a promoted version, which has found three lymphocytes and a mitosis on new.png."""
    project = cells_project(cast.admin)
    slide_of_cells(project, "taught", cast.admin, split="train", mpp=0.5)
    slide_of_cells(project, "new", split="train", mpp=0.5, case="P1")
    train(project, "")
    work()
    return project


@pytest.fixture
def skin(cast):
    """A project with a promoted version, which has mapped epidermis and dermis on new.png."""
    project = regions_project(cast.admin)
    layered_slide(project, "taught", cast.admin, split="train", mpp=2)
    layered_slide(project, "new", split="train", mpp=2)
    train(project, "")
    work()
    return project
