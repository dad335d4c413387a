"""Where the grammar and the examples are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def bundled(folder: str) -> Path:
    """A top-level folder of the repository: beside the package in a checkout, inside it in a wheel."""
    checkout = _PACKAGE.parent
    return (checkout if (checkout / "grammar" / "pdedsl.lark").is_file() else _PACKAGE / "bundled") / folder
