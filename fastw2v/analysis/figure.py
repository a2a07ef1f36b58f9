"""A matplotlib figure that a notebook shows exactly once. Importing this needs matplotlib."""

import io
import sys

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from fastw2v._runtime.notebook import is_in_notebook

_DOTS_PER_INCH = 150


class DisplayableFigure(Figure):
    """IPython renders a plain `Figure` only after pyplot has activated the inline back end."""

    def _ipython_display_(self) -> None:
        if not is_in_notebook():
            print(repr(self))
            return
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close(self)  # Otherwise the end of the cell shows it again.
        image = io.BytesIO()
        self.savefig(image, format="png", bbox_inches="tight")
        display = sys.modules["IPython.display"]
        display.display(display.Image(image.getvalue(), retina=True))


def create_figure(is_saved: bool) -> Figure:
    """Uses pyplot's global state only in a notebook, which then shows the figure after the cell."""
    if is_in_notebook() and not is_saved:
        from matplotlib import pyplot

        return pyplot.figure(dpi=_DOTS_PER_INCH, FigureClass=DisplayableFigure)
    figure = DisplayableFigure(dpi=_DOTS_PER_INCH)
    FigureCanvasAgg(figure)
    return figure
