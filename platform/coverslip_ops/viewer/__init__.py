"""The slide viewer's page, and the endpoint that it polls."""
