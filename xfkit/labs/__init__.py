"""Checks for the chapters' exercises, a module of them for each lab, and the means to add more."""

from xfkit.labs import lab1, lab2, lab3, lab4, lab5
from xfkit.labs.altup import (
    check_balance_loss,
    check_match_size,
    check_read_copies,
    check_window_means,
)
from xfkit.labs.chapters import (
    check_duplicate_tokens,
    check_extra_parameters,
    check_gathered_weights,
    check_padded_centre,
    check_parameter_count,
    check_pattention_as_mlp,
    check_running_mean,
    check_top_k,
)
from xfkit.labs.checking import WrongAnswer, check, compare, solved
from xfkit.labs.judging import (
    check_beyond_the_sum,
    check_chance_of_a_fluke,
    check_gated_block_flops,
    check_readers_that_fit,
    check_smallest_margin,
)
from xfkit.labs.simplified import (
    check_effective_rank,
    check_gain_for_growth,
    check_last_rows,
    check_sentence_mean,
)
from xfkit.labs.tokenformer import (
    check_merge_that_adds,
    check_net2net,
    check_patches,
    check_softmax_slopes,
    check_top_values,
)

__all__ = [
    "WrongAnswer",
    "check",
    "check_balance_loss",
    "check_beyond_the_sum",
    "check_chance_of_a_fluke",
    "check_duplicate_tokens",
    "check_effective_rank",
    "check_extra_parameters",
    "check_gain_for_growth",
    "check_gated_block_flops",
    "check_gathered_weights",
    "check_last_rows",
    "check_match_size",
    "check_merge_that_adds",
    "check_net2net",
    "check_padded_centre",
    "check_parameter_count",
    "check_patches",
    "check_pattention_as_mlp",
    "check_read_copies",
    "check_readers_that_fit",
    "check_running_mean",
    "check_sentence_mean",
    "check_smallest_margin",
    "check_softmax_slopes",
    "check_top_k",
    "check_top_values",
    "check_window_means",
    "compare",
    "lab1",
    "lab2",
    "lab3",
    "lab4",
    "lab5",
    "solved",
]
