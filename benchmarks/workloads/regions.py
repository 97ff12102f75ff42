"""Decision regions, computed and rendered, beside scikit-learn's `DecisionBoundaryDisplay` at equal sharpness.

Both draw QDA's regions on the same bare axes. Sharpness is how far, in pixels, a drawn edge strays from the true
boundary. The peer takes the coarsest grid that is sharp enough.
"""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.data import GUISES, Floats, Recipe, Table, tables
from benchmarks.workload import PLAIN, Call, Check, Contestant, Workload

LIMITS = ((-4.0, 4.0), (-4.0, 4.0))
PIXELS = 0.5
GRIDS = (25, 50, 100, 200, 300, 400, 500, 600, 700, 800, 1000, 1400, 2000)


def _rendered(draw: Any) -> Any:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    canvas = FigureCanvasAgg(Figure(figsize=(8, 6), dpi=100))
    ax = canvas.figure.add_subplot()
    draw(ax=ax)
    canvas.draw()
    return ax


def _ours(table: Table) -> Call:
    import separatrix as sx

    return partial(_rendered, partial(sx.plot.regions, sx.QDA().fit(table.X, table.codes), limits=LIMITS))


def _reference(table: Table) -> Any:
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

    return QuadraticDiscriminantAnalysis(solver="eigen").fit(table.X, table.codes)


def _display(options: dict[str, Any], grid: int, table: Table) -> Call:
    from sklearn.inspection import DecisionBoundaryDisplay

    display = partial(DecisionBoundaryDisplay.from_estimator, _reference(table), np.transpose(LIMITS))
    return partial(_rendered, partial(display, grid_resolution=grid, eps=0.0, **options))


def _edges(table: Table, ax: Any) -> tuple[Floats, Floats]:
    """The corners and midpoints of the drawn edges that lie inside the plot, and a pixel's size each way."""
    paths = [patch.get_path() for patch in ax.patches] + [path for part in ax.collections for path in part.get_paths()]
    rings = [ring for path in paths for ring in np.split(path.vertices, np.flatnonzero(path.codes == path.MOVETO)[1:])]
    pixel = np.ptp(LIMITS, axis=1) / ax.bbox.size
    low, high = np.transpose(LIMITS)
    places = np.concatenate([*rings, *((ring[1:] + ring[:-1]) / 2 for ring in rings)])
    return places[((places > low + 1e-9) & (places < high - 1e-9)).all(axis=1)], pixel


def _check(table: Table) -> Check:
    """A place's distance from the boundary is the gap between its two best scores, over the slope of that gap."""
    scores = _reference(table).predict_log_proba

    def error(answer: tuple[Floats, Floats]) -> float:
        places, pixel = answer
        if len(places) < 10:
            return np.inf
        leaders = scores(places).argsort(axis=1)[:, -2:]
        gap, *moved = (
            np.diff(np.take_along_axis(scores(places + move), leaders, axis=1))[:, 0] for move in (0.0, *np.diag(pixel))
        )
        return float(np.quantile(gap / np.hypot(moved[0] - gap, moved[1] - gap), 0.99))

    return Check(error, PIXELS)


def _peers(table: Table) -> list[Contestant[Table]]:
    """Two classes have one score, and its zero contour is sharp on a coarse grid. More have only predicted classes."""
    ways = {"DecisionBoundaryDisplay": {"response_method": "predict"}}
    if table.recipe.classes == 2:
        ways["DecisionBoundaryDisplay, levels at 0"] = {
            "response_method": "decision_function",
            "levels": [-1e9, 0, 1e9],
        }
    return [
        Contestant(name, {f"grid {grid}": partial(_display, options, grid) for grid in GRIDS}, _edges)
        for name, options in ways.items()
    ]


WORKLOADS = tuple(
    Workload(
        key,
        f"Decision regions of QDA, {classes} classes, within half a pixel",
        3,
        tables(Recipe(2_000, 2, classes)),
        Contestant("separatrix", {"": _ours}, _edges),
        _peers,
        _check,
        skips=frozenset(GUISES) - {PLAIN},
    )
    for key, classes in (("regions-a", 2), ("regions-b", 3), ("regions-c", 11))
)
