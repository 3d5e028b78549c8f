"""Checks for the exercises."""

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
from xfkit.labs.judging import (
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
    "check_balance_loss",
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
]
