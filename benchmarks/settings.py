"""The product's settings, with the route for bare tiles."""

from coverslip_site.settings import *  # noqa: F403

ROOT_URLCONF = "benchmarks.bare_tiles"
