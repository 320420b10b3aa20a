"""Pages. They only read; their forms write through the REST API."""
