"""How rows are divided, for tuning and validation alike."""
