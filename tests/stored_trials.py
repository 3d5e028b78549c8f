"""A stored run's description, as the trial that would make it again."""

from xfkit.data.images import IMAGES
from xfkit.evidence.catalogue import invented, special_runs
from xfkit.evidence.experiments.trials import STORED, Trial
from xfkit.training.recipe import Recipe


def trial_of(stored):
    fields = {name: stored[name] for name in (*STORED, "version")}
    fields["recipe"] = Recipe.from_description(stored)
    fields |= {"lengths": tuple(stored.get("lengths", ())), "by_name": "by_name" in stored}
    fields["own_task"] = invented.TASKS.get(stored["data"])
    if stored["architecture"] == invented.BAG_OF_WORDS:
        fields["factory"] = invented.bag_of_words
    if "fine_tuning" in stored:
        return special_runs.FineTuningTrial(**fields, fine_tuning=stored["fine_tuning"])
    if "after" in stored:
        return special_runs.GrowthTrial(**fields, after=trial_of(stored["after"]))
    return (special_runs.ImageTrial if stored["data"] == IMAGES else Trial)(**fields)
