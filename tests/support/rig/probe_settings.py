"""The product's settings, and the probe."""

from coverslip_site.settings import *  # noqa: F403
from coverslip_site.settings import INSTALLED_APPS

INSTALLED_APPS.append("tests.support.rig.probe.ProbeConfig")
