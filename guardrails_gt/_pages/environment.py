"""Sets up the Jinja environment that renders every part of a page."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

# These can't be shown or encoded, or would reverse the text that follows them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")


def printable(value: object) -> object:
    """Return a text as a page shows it."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return _UNPRINTABLE.sub("\ufffd", value)
    return value


def environment_for(package: str) -> Environment:
    """Return an environment for a package's `templates/`, in which every text is escaped."""
    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=printable,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


_environment = environment_for("guardrails_gt._pages")


def render(template: str, macro: str, /, **values: object) -> Markup:
    """Call a macro of a file in `templates/`."""
    return Markup(getattr(_environment.get_template(template).module, macro)(**values))
