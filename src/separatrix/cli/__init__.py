"""The `separatrix` command."""

from separatrix.cli.process import brief_process


def main() -> None:
    with brief_process():
        from separatrix.cli.app import app

        app(windows_expand_args=False)  # DATA may be a glob, which stands for one table
