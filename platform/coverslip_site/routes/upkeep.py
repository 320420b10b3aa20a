from django.urls import path

from coverslip_site.pages.system import system
from coverslip_site.upkeep.api import System

API = {"system/": System}

PAGES = [path("system/", system, name="system")]
