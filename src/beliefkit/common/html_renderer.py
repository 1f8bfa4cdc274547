"""Render HTML pages from Jinja2 templates that share the layout and styles in `common/templates`."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def render_template(package: str, template: str, /, **context: object) -> str:
    """Render `template` from the `templates` directory of `package`, escaping all but `Markup` values.

    Pages extend `frame.html`, which needs no external assets. `style.css` contains only its styles.
    """
    page = _get_environment(package).get_template(template).render(context)
    # A model's reply can contain an unpaired surrogate, which cannot be encoded as UTF-8.
    return page.encode(errors="replace").decode()


@cache
def _get_environment(package: str) -> Environment:
    return Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("beliefkit.common")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
