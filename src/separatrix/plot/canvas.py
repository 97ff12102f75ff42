"""A figure and axes that a notebook shows without pyplot. This is the one module that loads Matplotlib on import."""

from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure


def _png(figure: Figure) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


class ShownFigure(Figure):
    def _repr_png_(self) -> bytes:
        return _png(self)


class ShownAxes(Axes):
    def _repr_png_(self) -> bytes:
        assert isinstance(self.figure, Figure)
        return _png(self.figure)
