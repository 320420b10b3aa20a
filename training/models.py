"""Django loads an app's models from this module. Each is defined in its feature's folder."""

from importlib import import_module

from coverslip.discovery import feature_modules

for module in feature_modules("models", packages=["training"]):
    import_module(module)
