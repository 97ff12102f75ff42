"""Blocks of rows, the sources that give them, and the fold that every fit runs on."""
