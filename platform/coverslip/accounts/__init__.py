"""User accounts: passwords, second factors, sessions and API tokens."""
