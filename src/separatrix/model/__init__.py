"""A fitted model is a schema and a score."""
