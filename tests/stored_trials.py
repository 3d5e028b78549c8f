"""A stored run's description, as the trial that would make it again."""

from xfkit.evidence.catalogue import invented
from xfkit.evidence.catalogue.growth_trial import GrowthTrial
from xfkit.evidence.experiments.trials import STORED, Trial
from xfkit.training.recipe import Recipe


def trial_of(stored):
    fields = {name: stored[name] for name in (*STORED, "version")}
    fields["recipe"] = Recipe.from_description(stored)
    fields |= {"lengths": tuple(stored.get("lengths", ())), "by_name": "by_name" in stored}
    fields["own_task"] = invented.TASKS.get(stored["data"])
    if stored["architecture"] == invented.BAG_OF_WORDS:
        fields["factory"] = invented.bag_of_words
    if "after" in stored:
        return GrowthTrial(**fields, after=trial_of(stored["after"]))
    return Trial(**fields)
