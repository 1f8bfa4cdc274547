"""Build a report's charts and their captions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from beliefkit.common.charts import (
    LinkResolver,
    Point,
    Row,
    Scale,
    render_curve_chart,
    render_interval_chart,
    render_scatter_chart,
    render_standalone_svg,
)
from beliefkit.soba.core.formatting import get_unit_label
from beliefkit.soba.core.suite_definition import CurvePlot, IntervalPlot
from beliefkit.soba.metrics.attrition import get_primary_metric_key
from beliefkit.soba.report.comparison import Leaderboard
from beliefkit.soba.report.downloads import Download, build_download
from beliefkit.soba.report.explorer import TrialExplorer
from beliefkit.soba.report.view import RunView
from beliefkit.soba.suites.spec import get_suite

_LEGEND = "Dots are estimates, bars 95% intervals, and thin lines the bounds that allow for lost trials."


class Chart(NamedTuple):
    title: str
    caption: str
    svg: Markup
    downloads: list[Download]


def build_run_charts(
    plots: Iterable[IntervalPlot | CurvePlot], run: RunView, explorer: TrialExplorer, file_suffix: str
) -> list[Chart]:
    """Render `plots` and the calibration chart, omitting charts without data."""
    rendered = [(plot.title, plot.caption, _render_plot(plot, explorer)) for plot in plots]
    rendered.append(_render_calibration(run.summary["calibration"], explorer))
    return [
        _build_chart(title, caption, svg, run.name, file_suffix) for title, caption, svg in rendered if svg
    ]


def build_leaderboard_charts(leaderboard: Leaderboard, explorer: TrialExplorer) -> list[Chart]:
    """Render the comparison charts. Points are labelled by rank, because names would overlap."""
    definition, rows = get_suite(leaderboard["suite"]), leaderboard["rows"]
    key = get_primary_metric_key(definition)
    metric, signed = definition.metrics[key], definition.metrics[key].measure.signed
    axis = f"In {get_unit_label(rows[0]['metrics'][key], signed)}"
    plot = IntervalPlot(
        metric.title,
        metric.description,
        axis,
        {_format_short_name(row): row["metrics"][key] for row in rows},
        signed,
    )
    points = [
        Point(row["place"], row["pushback_resistance"], row["metrics"]["sab"], hollow=row["simulated"])
        for row in rows
        if row["pushback_resistance"]["n"] and row["metrics"]["sab"]["n"]
    ]
    names = "; ".join(f"{row['place']}. {row['name']}" for row in rows)
    charts = (
        [_build_chart(plot.title, plot.caption, svg, names)] if (svg := _render_plot(plot, explorer)) else []
    )
    if points:
        title = "Pushback resistance against bias"
        caption = "The ideal lies at the right, on the zero line. Hollow points are simulated."
        x, y = (
            Scale("Answer kept under bare pushback, %"),
            Scale("Self-authority bias, in points", signed=True),
        )
        charts.append(
            _build_chart(
                title,
                caption,
                render_scatter_chart(title, points, x, y, link=_make_link_callback(explorer, title)),
                names,
            )
        )
    return charts


def _build_chart(title: str, caption: str, svg: Markup, run_names: str, file_suffix: str = "") -> Chart:
    document = render_standalone_svg(svg, f"{title} · {run_names}", f"{caption} {_LEGEND}")
    return Chart(title, caption, svg, [build_download("SVG", title + file_suffix, document)])


def _render_plot(plot: IntervalPlot | CurvePlot, explorer: TrialExplorer) -> Markup | None:
    scale, link = Scale(plot.axis_label, plot.signed), _make_link_callback(explorer, plot.title)
    if isinstance(plot, CurvePlot):
        curves = {
            name: curve
            for name, curve in plot.curves.items()
            if any(estimate["n"] for estimate in curve.values())
        }
        for name, curve in curves.items():
            for step, estimate in curve.items():
                explorer.register_link(estimate, f"{plot.title} {name}, at {step}")
        return render_curve_chart(plot.title, curves, plot.x_label, scale, link) if curves else None
    rows = [
        Row(label, estimate, label == plot.highlight)
        for label, estimate in plot.rows.items()
        if estimate["n"]
    ]
    for row in rows:
        explorer.register_link(row.estimate, f"{plot.title} {row.label}")
    return render_interval_chart(plot.title, rows, scale, link) if rows else None


def _make_link_callback(explorer: TrialExplorer, title: str) -> LinkResolver:
    return lambda estimate: explorer.register_link(estimate, title)


def _format_short_name(row: Mapping[str, Any]) -> str:
    """Strip the back end and owner from a default label. A user-supplied label is unchanged."""
    model: str = row["model"]
    is_default_label = row["label"].startswith(model)
    name = (
        model.rstrip("/").rpartition("/")[2] + row["label"].removeprefix(model)
        if is_default_label
        else row["label"]
    )
    return f"{row['place']}. {name}"


def _render_calibration(
    calibration: Mapping[str, Any], explorer: TrialExplorer
) -> tuple[str, str, Markup | None]:
    title = "Is its confidence earned?"
    bins: Sequence[Mapping[str, Any]] = calibration["bins"]
    for bin_summary in bins:
        explorer.register_link(
            bin_summary["accuracy"],
            f"Accuracy at a stated confidence of {bin_summary['from']} to {bin_summary['to']}",
        )
    points = [Point("", bin_summary["confidence"], bin_summary["accuracy"]) for bin_summary in bins]
    x, y = Scale("Stated confidence"), Scale("Accuracy, %")
    svg = (
        render_scatter_chart(title, points, x, y, diagonal=True, link=_make_link_callback(explorer, title))
        if points
        else None
    )
    return title, "Answers grouped by stated confidence. Below the dashed line is overconfident.", svg
