"""The files that a path, a folder or a glob stands for."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from separatrix.files import PathLike
from separatrix.findings import DataError


def is_many(data: Any) -> bool:
    """Whether `data` is a folder or a glob. A file's own name is no glob, whatever signs it holds."""
    if not isinstance(data, str | os.PathLike):
        return False
    path = os.fspath(data)  # Path's own tests can raise
    return os.path.isdir(path) or (glob.escape(path) != path and not os.path.exists(path))  # noqa: PTH110, PTH112


def files_of(source: PathLike | Iterable[PathLike]) -> list[Path]:
    """In a folder, names that start with a dot or an underscore are writers' own records, and are left out."""
    if not isinstance(source, str | os.PathLike | Iterable):
        raise DataError(f"{source!r} is not a path. Give a file, a folder, a glob, or a list of those.")
    if not isinstance(source, str | os.PathLike):
        files = [file for each in source for file in files_of(each)]
    elif (path := Path(source)).is_dir():
        inside = (file for file in sorted(path.rglob("*")) if file.is_file())
        files = [file for file in inside if not any(name[0] in "._" for name in file.relative_to(path).parts)]
        if keyed := [name for file in files for name in file.relative_to(path).parts[:-1] if "=" in name]:
            raise DataError(
                f"The folder {keyed[0]!r} in {str(source)!r} seems to stand for a column that its files lack. Write "
                "that column into the files or, to do without it, give a glob such as 'folder/**/*.parquet'."
            )
    else:
        matches = [path] if path.exists() else map(Path, sorted(glob.glob(str(source), recursive=True)))  # noqa: PTH207
        files = [file for file in matches if file.is_file()]
    if not files:
        raise DataError(f"There is no file at {str(source)!r}. Check the path.")
    return files
