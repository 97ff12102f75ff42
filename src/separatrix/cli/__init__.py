"""The `separatrix` command."""

import gc


def main() -> None:
    # Imports make many objects that all live on. Searching them for cycles, as they load and at exit, is wasted.
    gc.set_threshold(200_000)
    from separatrix.cli.app import app

    try:
        app()
    finally:
        gc.freeze()
