from tests.support.archives import no_trial  # noqa: F401
from tests.support.filled_projects import busy, small, telling_ids  # noqa: F401
