"""Mail: an outbox in the database, which workers empty through the mail server."""
