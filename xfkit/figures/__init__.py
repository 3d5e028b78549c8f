"""The book's plots, diagrams and controls."""

from xfkit.figures.blocks import block_diagram, ladder_rung
from xfkit.figures.combination import combination
from xfkit.figures.diagrams import altup_diagram, anatomy, pattention_diagram
from xfkit.figures.display import Picture, Slider, Switches, Table
from xfkit.figures.ladder import lengths_plot, tuning_plot
from xfkit.figures.playground import Live, Playground
from xfkit.figures.results import differences_plot, learning_curves, search_plot
from xfkit.figures.scoreboard import claims_table, findings_table, forest_plot
from xfkit.figures.style import canvas, colour, heatmap, label_ends
from xfkit.figures.writing import continuations, label_tokens, loss_line, prompt_ids

__all__ = [
    "Live",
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
    "continuations",
    "differences_plot",
    "findings_table",
    "forest_plot",
    "heatmap",
    "label_ends",
    "label_tokens",
    "ladder_rung",
    "learning_curves",
    "lengths_plot",
    "loss_line",
    "pattention_diagram",
    "prompt_ids",
    "search_plot",
    "tuning_plot",
]
