"""The product's settings, kept away from any real installation."""

import atexit
import os
import shutil
import tempfile

os.environ["COVERSLIP_HOME"] = tempfile.mkdtemp(prefix="coverslip-tests-")
os.environ.setdefault("FOLDER_OF_THE_TEST_RUN", os.environ["COVERSLIP_HOME"])  # parallel processes inherit it
# The tests keep every core busy, so threads would only get in each other's way.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "VIPS_CONCURRENCY"):
    os.environ.setdefault(name, "1")
os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216")  # fewer page faults
os.environ.setdefault("COVERSLIP_ROUND_AFTER", "0")  # the tests of automatic rounds turn them on
# Tests of blinding look for a hidden slide's name, and could not fail under pseudonyms.
os.environ.setdefault("COVERSLIP_SHOW_NAMES", "on")
os.environ.setdefault("COVERSLIP_LIVE_HELP", "off")  # the tests of live help turn it on
atexit.register(shutil.rmtree, os.environ["COVERSLIP_HOME"], ignore_errors=True)
for name in ("DATABASE_URL", "BROKER_URL", "COVERSLIP_URL", "COVERSLIP_MAIL_HOST"):
    os.environ.pop(name, None)
if url := os.environ.get("TEST_DATABASE_URL"):
    os.environ["DATABASE_URL"] = url

from coverslip_site.settings import *  # noqa: E402, F403
from coverslip_site.settings import DATABASES, HOME  # noqa: E402

if not url:  # a file, since threads of an in-memory database do not lock as the real one does
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
    DATABASES["default"]["OPTIONS"]["init_command"] += ";PRAGMA synchronous=OFF"
WHITENOISE_AUTOREFRESH = True  # or every test client would list all static files first
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
