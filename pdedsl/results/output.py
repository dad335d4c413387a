"""Writing files so that a failure, or a slip in a path, destroys nothing."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pdedsl.diagnostics import SpecError


def check_output(path: Path, keep: Iterable[Path] = ()) -> None:
    """Refuse a path that cannot be written, or that is one of the files to `keep`, before any work is spent."""
    for other in keep:
        if _is_same(path, other):
            raise SpecError(f"writing {path} would overwrite {other}", "choose another name for the output")
    with _reporting(path):
        if path.is_dir():
            raise OSError(errno.EISDIR, "it is a folder")
        if path.exists() and not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
        if not _is_stream(path):
            draft = _draft_for(path)
            draft.touch(exist_ok=False)
            draft.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    with _reporting(path):
        if _is_stream(path):
            with path.open("wb") as file:
                yield file
            return
        draft = _draft_for(path)
        try:
            with draft.open("xb") as file:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(os.path.realpath(path))
        finally:
            draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """Whether it is a device or a pipe, which must be written to and never replaced."""
    return path.exists() and not path.is_file()


def _is_same(path: Path, other: Path) -> bool:
    with suppress(OSError):
        return path.samefile(other) and not _is_stream(path)
    return os.path.realpath(path) == os.path.realpath(other)


def _draft_for(path: Path) -> Path:
    return Path(os.path.realpath(path)).with_name(f".pdedsl-{os.urandom(6).hex()}.part")


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise SpecError(f"cannot write {path}: {cause}", "give a file in a folder that you can write to") from None
