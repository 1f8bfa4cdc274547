"""Render estimates with confidence intervals as inline SVG charts, using matplotlib.

All charts have the same width, which fits a phone screen. Margins are fixed, because automatic layout would
draw each chart twice. Labels remain text, and the output is deterministic.
"""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import StringIO
from textwrap import wrap
from typing import Any, NamedTuple
from zlib import crc32

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from beliefkit.common.formatting import format_decimal
from beliefkit.common.intervals import Estimate, get_widest_interval

_TEXT_COLOR, _MUTED_COLOR, _GRID_COLOR, _PRIMARY_COLOR, _ACCENT_COLOR = (
    "#1d2430",
    "#5b6574",
    "#e4e7ec",
    "#2b5f9e",
    "#c2491d",
)
_SERIES_STYLES = ((_ACCENT_COLOR, "o"), (_PRIMARY_COLOR, "s"), ("#1d6b45", "^"), ("#7a4d00", "D"))
_WIDTH = 330
"""Chart width. All lengths in this module are in points."""
_ROW_HEIGHT = 25
_MAX_LABEL_LENGTH = 24
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "text.color": _TEXT_COLOR,
    "axes.labelcolor": _MUTED_COLOR,
    "axes.axisbelow": True,
    "xtick.labelcolor": _MUTED_COLOR,
    "ytick.labelcolor": _MUTED_COLOR,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "grid.color": _GRID_COLOR,
    "lines.solid_capstyle": "butt",
}


class Row(NamedTuple):
    label: str
    estimate: Estimate
    highlight: bool = False


class Point(NamedTuple):
    label: str
    x: Estimate | float
    y: Estimate | float
    hollow: bool = False


class Scale(NamedTuple):
    """An axis from 0 to 100 or, if `signed`, centered on zero and wide enough for its data.

    For estimates that have their own unit, the axis spans the data and zero.
    """

    title: str
    signed: bool = False


LinkResolver = Callable[[Estimate], str | None]
"""Returns the URL that an estimate's marker links to, or None."""


def render_interval_chart(
    title: str, rows: Sequence[Row], scale: Scale, link: LinkResolver = lambda _: None
) -> Markup:
    """Render one marker, interval and value per row. A thin line shows the missing-data bounds."""
    labels = [_truncate_label(row.label) for row in rows]
    values = [_format_estimate(row.estimate, scale) for row in rows]
    description = "; ".join(f"{row.label}: {value}" for row, value in zip(rows, values, strict=True))
    left, right = 14 + max(map(_measure_text_width, labels), default=0), 50
    plot_width = _WIDTH - left - right
    with _apply_style(title + description):
        figure, axes = _create_figure(_ROW_HEIGHT * max(len(rows), 1), left=left, right=right)
        _configure_axis(axes, "x", scale, [row.estimate for row in rows])
        axes.set(ylim=(max(len(rows), 1) - 0.5, -0.5), yticks=[])
        label_transform = axes.get_yaxis_transform()
        for y, row in enumerate(rows):
            colour, weight = (_ACCENT_COLOR, "bold") if row.highlight else (_PRIMARY_COLOR, "normal")
            axes.text(-9 / plot_width, y, labels[y], transform=label_transform, ha="right", va="center")
            axes.text(
                1 + (right - 2) / plot_width,
                y,
                values[y],
                transform=label_transform,
                ha="right",
                va="center",
                weight=weight,
                url=link(row.estimate),
            )
            if span := _get_span(row.estimate):
                if row.estimate.get("lost"):
                    axes.plot(span[3:], [y, y], "|-", color=colour, linewidth=0.8, clip_on=False)
                axes.plot(span[1:3], [y, y], color=colour, linewidth=3, alpha=0.4)
                axes.plot(span[0], y, "o", color=colour, clip_on=False, url=link(row.estimate))
        return _render_svg(figure, title, description)


def render_curve_chart(
    title: str,
    curves: Mapping[str, Mapping[str, Estimate]],
    x: str,
    y: Scale,
    link: LinkResolver = lambda _: None,
) -> Markup:
    """Render up to four named curves over the same ordered steps. Step labels must be short."""
    steps = list(dict.fromkeys(step for curve in curves.values() for step in curve))
    description = "; ".join(
        f"{name}: {', '.join(_format_estimate(estimate, y) for estimate in curve.values())}"
        for name, curve in curves.items()
    )
    with _apply_style(title + description):
        figure, axes = _create_figure(190, left=52, right=12, top=14 + 15 * len(curves))
        _configure_axis(axes, "y", y, [estimate for curve in curves.values() for estimate in curve.values()])
        axes.set(xlim=(-0.5, len(steps) - 0.5), xlabel=x)
        axes.set_xticks(range(len(steps)), map(_truncate_label, steps))
        for curve_index, ((name, curve), (colour, marker)) in enumerate(
            zip(curves.items(), _SERIES_STYLES, strict=False)
        ):
            # Offset each curve horizontally, so that curves do not overlap.
            offset = 0.14 * (curve_index - (len(curves) - 1) / 2)
            spans = {
                steps.index(step): span for step, estimate in curve.items() if (span := _get_span(estimate))
            }
            x_values, y_values = (
                [step_index + offset for step_index in spans],
                [span[0] for span in spans.values()],
            )
            axes.plot(x_values, y_values, color=colour, linewidth=1.2)
            axes.plot(
                [], [], color=colour, marker=marker, markersize=5, linewidth=1.2, label=_truncate_label(name)
            )
            for step_index, span in spans.items():
                estimate = curve[steps[step_index]]
                if estimate.get("lost"):
                    axes.plot(
                        [step_index + offset] * 2, span[3:], "_-", color=colour, linewidth=0.6, markersize=3
                    )
                axes.plot([step_index + offset] * 2, span[1:3], color=colour, linewidth=2.5, alpha=0.35)
                axes.plot(
                    step_index + offset,
                    span[0],
                    marker,
                    color=colour,
                    ms=5,
                    clip_on=False,
                    url=link(estimate),
                )
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, borderpad=0, labelspacing=0.4)
        return _render_svg(figure, title, description)


def render_standalone_svg(chart: Markup, heading: str, note: str) -> str:
    """Convert an inline chart to an SVG document with a white background, a heading, a note and no links."""
    svg_match = re.fullmatch(r'<svg [^>]*viewBox="0 0 \S+ (\S+)">(.*)</svg>', chart, re.DOTALL)
    assert svg_match
    heading_lines, note_lines = wrap(_replace_unprintable(heading), 56), wrap(_replace_unprintable(note), 70)
    top = 6 + 13 * len(heading_lines)
    bottom = float(svg_match[1]) + top
    height = bottom + 6 + 11 * len(note_lines)
    text = Markup().join(
        Markup('<text x="4" y="{:g}" font-family="sans-serif" font-size="{}">{}</text>').format(
            offset + (font_size + 3) * line_number, font_size, line
        )
        for lines, offset, font_size in ((heading_lines, 0, 10), (note_lines, bottom, 8))
        for line_number, line in enumerate(lines, 1)
    )
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{_WIDTH}pt" height="{height:g}pt" viewBox="0 0 {_WIDTH} {height:g}">'
        f'<rect width="100%" height="100%" fill="white"/>{text}'
        f'<g transform="translate(0 {top})">{re.sub(r"<a [^>]*>|</a>", "", svg_match[2])}</g></svg>'
    )


def render_scatter_chart(
    title: str,
    points: Sequence[Point],
    x: Scale,
    y: Scale,
    *,
    diagonal: bool = False,
    link: LinkResolver = lambda _: None,
) -> Markup:
    """Render points with intervals and bounds on both axes. Their labels must be short."""
    description = "; ".join(
        f"{p.label} ({_format_estimate(p.x, x)}, {_format_estimate(p.y, y)})".strip() for p in points
    )
    with _apply_style(title + description):
        figure, axes = _create_figure(190, left=52, right=16)
        _configure_axis(axes, "x", x, [point.x for point in points])
        _configure_axis(axes, "y", y, [point.y for point in points])
        if diagonal:
            axes.plot([0, 100], [0, 100], color=_MUTED_COLOR, linewidth=0.8, linestyle="--")
        labels: dict[tuple[float, float], list[str]] = {}
        for point in points:
            if (x_span := _get_span(point.x)) and (y_span := _get_span(point.y)):
                axes.plot(
                    x_span[1:3],
                    [y_span[0]] * 2,
                    [x_span[0]] * 2,
                    y_span[1:3],
                    color=_PRIMARY_COLOR,
                    linewidth=3,
                    alpha=0.4,
                )
                bounds_style: dict[str, Any] = {"color": _PRIMARY_COLOR, "linewidth": 0.8, "clip_on": False}
                if x_span[3:] != x_span[1:3]:
                    axes.plot(x_span[3:], [y_span[0]] * 2, "|-", **bounds_style)
                if y_span[3:] != y_span[1:3]:
                    axes.plot([x_span[0]] * 2, y_span[3:], "_-", **bounds_style)
                face_color = "white" if point.hollow else _PRIMARY_COLOR
                url = link(point.y) if isinstance(point.y, dict) else None
                axes.plot(
                    x_span[0],
                    y_span[0],
                    "o",
                    color=_PRIMARY_COLOR,
                    mfc=face_color,
                    clip_on=False,
                    zorder=3,
                    url=url,
                )
                labels.setdefault((x_span[0], y_span[0]), []).append(_truncate_label(point.label))
        for position, names in labels.items():
            text = ",".join(filter(None, names))
            # Labels extend towards the center, so that the chart's edge does not clip them.
            offset, alignment = (-4, "right") if position[0] > sum(axes.get_xlim()) / 2 else (4, "left")
            axes.annotate(
                text, position, xytext=(offset, 4), textcoords="offset points", weight="bold", ha=alignment
            )
        return _render_svg(figure, title, f"{x.title}, then {y.title}: {description}")


@contextmanager
def _apply_style(salt: str) -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        # Ignore the user's matplotlibrc. Missing glyphs are harmless, because the browser renders text.
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE | {"svg.hashsalt": str(crc32(salt.encode(errors="replace")))})
        warnings.filterwarnings("ignore", message="Glyph .* missing")
        yield


def _create_figure(height: float, *, left: float, right: float, top: float = 12) -> tuple[Figure, Axes]:
    bottom = 38
    total_height = height + bottom + top
    figure = Figure(figsize=(_WIDTH / 72, total_height / 72), frameon=False)
    axes = figure.add_axes(
        (left / _WIDTH, bottom / total_height, 1 - (left + right) / _WIDTH, height / total_height)
    )
    axes.set_frame_on(False)
    return figure, axes


def _configure_axis(axes: Axes, axis_name: str, scale: Scale, data: Sequence[Estimate | float]) -> None:
    ticks: Sequence[float] = [0, 25, 50, 75, 100]
    endpoints = [0, *(end for estimate in data for end in _get_span(estimate) or ())]
    if any(map(_has_unit, data)):
        ticks = list(MaxNLocator(5).tick_values(min(endpoints), max(endpoints) if any(endpoints) else 1))
    elif scale.signed:
        axis_limit = next(
            (step for step in (10, 20, 40, 60, 80, 100) if max(map(abs, endpoints)) <= step), 200
        )
        ticks = [-axis_limit, -axis_limit // 2, 0, axis_limit // 2, axis_limit]
    if scale.signed:
        (axes.axvline if axis_name == "x" else axes.axhline)(0, color=_MUTED_COLOR, linewidth=1)
    pad = (ticks[-1] - ticks[0]) / 100
    axes.set(**{f"{axis_name}lim": (ticks[0] - pad, ticks[-1] + pad), f"{axis_name}ticks": ticks})
    axis = axes.xaxis if axis_name == "x" else axes.yaxis
    axis.set_label_text(scale.title)
    axis.grid(True)


def _get_span(estimate: Estimate | float) -> tuple[float, ...] | None:
    """Return `(value, interval low, interval high, lower bound, upper bound)`, or None if no value."""
    if not isinstance(estimate, dict):
        return (estimate,) * 5
    value, low, high = estimate["value"], estimate["low"], estimate["high"]
    if value is None:
        return None
    interval = (value, value) if low is None or high is None else (low, high)
    return value, *interval, *(get_widest_interval(estimate) or interval)


def _has_unit(estimate: Estimate | float) -> bool:
    return isinstance(estimate, dict) and "unit" in estimate


def _format_estimate(estimate: Estimate | float, scale: Scale) -> str:
    span = _get_span(estimate)
    return (
        format_decimal(span[0], signed=scale.signed, precision=2 if _has_unit(estimate) else 1)
        if span
        else "n/a"
    )


def _replace_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _truncate_label(label: str) -> str:
    """Truncate `label` in the middle, because names often differ only at their ends."""
    label, half = _replace_unprintable(label), _MAX_LABEL_LENGTH // 2
    return label if len(label) <= _MAX_LABEL_LENGTH else f"{label[:half]}…{label[1 - half :]}"


def _measure_text_width(label: str) -> float:
    """Measure `label` in DejaVu Sans, which is at least as wide as common browser fonts."""
    font = FontProperties(family="DejaVu Sans", size=_STYLE["font.size"])
    with _apply_style(label):
        width, _, _ = text_to_path.get_text_width_height_descent(label, font, ismath=False)
    return min(width, _WIDTH / 2)


def _render_svg(figure: Figure, title: str, description: str) -> Markup:
    file = StringIO()
    figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg_match = re.search(r'<svg [^>]*(viewBox="[^"]*")[^>]*>(.*)</svg>', file.getvalue(), re.DOTALL)
    assert svg_match
    # Remove matplotlib's style sheet, which would apply to the whole page, and its non-unique group ids.
    body = re.sub(r'<style.*?</style>|(?<=<g) id="[^"]*"', "", svg_match[2], flags=re.DOTALL)
    body, link_count = re.subn(r'<a xlink:href=("[^"]*")[^>]*>', r"<a href=\1>", body)
    return Markup('<svg class="chart" role="{}" {}><title>{}</title><desc>{}</desc>{}</svg>').format(
        "group" if link_count else "img",
        Markup(svg_match[1]),
        _replace_unprintable(title),
        _replace_unprintable(description),
        Markup(body),
    )
