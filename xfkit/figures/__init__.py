"""The book's plots, diagrams and controls."""

from xfkit.figures.blocks import block_diagram, ladder_rung
from xfkit.figures.combination import combination
from xfkit.figures.diagrams import altup_diagram, anatomy, pattention_diagram
from xfkit.figures.display import Picture, Slider, Switches, Table
from xfkit.figures.playground import Playground
from xfkit.figures.results import differences_plot, learning_curves, search_plot
from xfkit.figures.scoreboard import claims_table, forest_plot
from xfkit.figures.style import canvas, colour, heatmap, label_ends

__all__ = [
    "Picture",
    "Playground",
    "Slider",
    "Switches",
    "Table",
    "altup_diagram",
    "anatomy",
    "block_diagram",
    "canvas",
    "claims_table",
    "colour",
    "combination",
    "differences_plot",
    "forest_plot",
    "heatmap",
    "label_ends",
    "ladder_rung",
    "learning_curves",
    "pattention_diagram",
    "search_plot",
]
