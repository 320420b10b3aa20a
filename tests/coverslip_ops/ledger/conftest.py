from tests.coverslip_ops.backup.conftest import no_waiting, restore_anew, target  # noqa: F401
from tests.support.accounts import root, user  # noqa: F401
from tests.support.filled_projects import small  # noqa: F401
