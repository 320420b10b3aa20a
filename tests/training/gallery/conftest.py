import pytest

from coverslip.accounts.models import User
from tests.support.films import add_film, film_project
from tests.support.galleries import Gallery


@pytest.fixture
def films(cast):
    return film_project(cast)


@pytest.fixture
def field(films):
    return add_film(films, 1, ())


@pytest.fixture
def people(films, cast, signed_in):
    third = User.objects.create_user("third")
    films.memberships.create(user=third, role="annotator")
    return [Gallery(signed_in(each), films) for each in (cast.annotator, cast.admin, third)]
