"""A picture that is redrawn by a live kernel as its controls move."""

from collections.abc import Callable
from html import escape

from xfkit.figures.display import Picture

Control = tuple | list | bool | str
HOW_TO_RUN = (
    "This is a still of a playground. To move its controls ({names}), run this notebook "
    "in Jupyter or Colab."
)
WHERE_IT_RUNS = (
    "This is a still of a model that runs in a browser, on the book's site. To use a model of your "
    "own, run the chapter in Jupyter or Colab."
)
# A notebook that is opened with no kernel has the still, and an error where the widget was.
# So the still hides while its widget is in the same cell's output, and otherwise the error does.
# Outside Jupyter, as in Colab's frame for each cell, the whole page stands for that output.
EITHER = (
    "<style>:is(.jp-OutputArea,body:not(:has(.jp-OutputArea))):has(.live-{0}) .still-{0},"
    ".jp-OutputArea:has(.still-{0}):not(:has(.live-{0})) .jupyter-widgets{{display:none}}</style>"
)


class Playground:
    """Each control is named after an argument of `draw`.

    A tuple (low, high, step, first value) makes a slider, a list a menu, a bool a checkbox, and a
    string a box for text. Where no kernel runs, as on the book's site, the first picture shows with
    a line on how to run it.
    """

    def __init__(self, draw: Callable[..., Picture], **controls: Control) -> None:
        import ipywidgets as widgets  # only the widgets that 7.7 has, which is Colab's

        self.draw = draw
        self.controls = {}
        for name, spec in controls.items():
            look = {"description": name.replace("_", " "), "style": {"description_width": "8em"}}
            if isinstance(spec, list):
                self.controls[name] = widgets.Dropdown(options=spec, **look)
            elif isinstance(spec, bool):
                self.controls[name] = widgets.Checkbox(spec, **look)
            elif isinstance(spec, str):
                self.controls[name] = widgets.Text(spec, continuous_update=False, **look)
            else:
                whole = all(isinstance(number, int) for number in spec)
                limits = dict(zip(("min", "max", "step", "value"), spec, strict=True))
                kind = widgets.IntSlider if whole else widgets.FloatSlider
                self.controls[name] = kind(continuous_update=False, **limits, **look)
            self.controls[name].observe(self._redraw, names="value")
        self.still = self._picture()
        self.view = widgets.HTML(self.still.tag())
        self.widget = widgets.VBox([*self.controls.values(), self.view])

    def _picture(self) -> Picture:
        return self.draw(**{name: control.value for name, control in self.controls.items()})

    def _redraw(self, _change: object) -> None:
        try:
            self.view.value = self._picture().tag()
        except Exception as error:  # a notebook shows no traceback from a callback
            self.view.value = f"<p>{escape(f'{type(error).__name__}: {error}')}</p>"

    def _still(self) -> str:
        names = escape(", ".join(name.replace("_", " ") for name in self.controls))
        return self.still.tag() + _note(HOW_TO_RUN.format(names=names))

    def _ipython_display_(self) -> None:
        from IPython.display import display

        key = self.widget.model_id
        still = f'<div class="still-{key}">{self._still()}{EITHER.format(key)}</div>'
        display({"text/html": still, "text/plain": repr(self)}, raw=True)
        self.widget.add_class(f"live-{key}")
        view = {"version_major": 2, "version_minor": 0, "model_id": key}
        # An untrusted notebook shows a widget's plain text in its place, so that is left empty.
        display({"application/vnd.jupyter.widget-view+json": view, "text/plain": ""}, raw=True)

    def __repr__(self) -> str:
        return f"<Playground: {', '.join(self.controls)}>"


class Live(Playground):
    """A playground in whose place the book's site runs the `demo` of that name, in the page."""

    def __init__(self, demo: str, draw: Callable[..., Picture], **controls: Control) -> None:
        super().__init__(draw, **controls)
        self.demo = demo

    def _still(self) -> str:
        return live_still(self.demo, self.still)


def live_still(demo: str, picture: Picture) -> str:
    return f'<div data-live="{escape(demo)}">{picture.tag()}{_note(WHERE_IT_RUNS)}</div>'


def _note(text: str) -> str:
    return f'<p class="xf-still"><em>{text}</em></p>'
