"""Writing files so that a failure or an interruption leaves the earlier ones whole."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from separatrix.findings import DataError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a draft to write to, which takes the place of `path` only if the block succeeds."""
    final = Path(path)
    if os.path.isdir(final):  # noqa: PTH112  Path's tests raise for a name that cannot be looked up
        raise DataError(f"Cannot write {str(path)!r}: it is a folder. Give a file's name.")
    if os.path.exists(final) and not final.is_file():  # noqa: PTH110  A pipe or a device has nothing to keep whole
        yield final
        return
    final = final.resolve()
    draft = final.with_name(f".{os.urandom(6).hex()}.{final.name[-50:]}")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(final.stat().st_mode & 0o777 if final.exists() else 0o666)
        try:
            yield draft
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DataError(f"Cannot write {str(path)!r}: {error.strerror or error}. Choose another place.") from error


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Write several files, and replace none of them until all are written."""
    with ExitStack() as drafts:
        for path, content in contents.items():
            drafts.enter_context(replacing(path)).write_bytes(content)
