"""The product's settings, kept away from any real installation."""

import atexit
import os
import shutil
import tempfile

os.environ["COVERSLIP_HOME"] = tempfile.mkdtemp(prefix="coverslip-tests-")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
atexit.register(shutil.rmtree, os.environ["COVERSLIP_HOME"], ignore_errors=True)
for name in ("DATABASE_URL", "BROKER_URL", "COVERSLIP_URL"):
    os.environ.pop(name, None)
if url := os.environ.get("TEST_DATABASE_URL"):
    os.environ["DATABASE_URL"] = url

from coverslip_site.settings import *  # noqa: E402, F403
from coverslip_site.settings import DATABASES, HOME  # noqa: E402

if not url:  # a file, since threads of an in-memory database do not lock as the real one does
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
    DATABASES["default"]["OPTIONS"]["init_command"] += ";PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
