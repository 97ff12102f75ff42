"""The main job: a table in, candidates compared, a model chosen, results gathered."""
