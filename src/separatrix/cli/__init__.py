"""The `separatrix` command."""


def main() -> None:
    from separatrix.cli.app import app

    app()
