"""The web page, which only reads. A lasting hub serves it, a run does, and it can be written as one file."""

from pathlib import Path
from typing import Any

STATIC = Path(__file__).with_name("static")

Json = dict[str, Any]


def security_policy(*, scripts: str, styles: str) -> str:
    """Even if an agent's text did get into the page as markup, it could neither run nor load anything."""
    return (
        f"default-src 'none'; script-src {scripts}; style-src {styles}; img-src data:; base-uri 'none'; "
        "form-action 'none'; require-trusted-types-for 'script'"
    )
