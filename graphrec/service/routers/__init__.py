"""The routes, one module per OpenAPI tag."""
