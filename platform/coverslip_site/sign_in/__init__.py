"""The ways into a session: password, second factor and identity provider."""
