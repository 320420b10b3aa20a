from tests.coverslip_ops.backup.conftest import no_waiting, target  # noqa: F401
from tests.support.filled_projects import small, telling_ids  # noqa: F401
