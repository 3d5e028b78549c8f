"""The kind of run that only the growth study needs: one that enlarges an earlier run's model."""

from xfkit.evidence.catalogue.widening import hyperclone
from xfkit.evidence.experiments.trials import Trial
from xfkit.models.growth import grow
from xfkit.models.networks import Network

# The ways to start from an earlier run's model: with more tokens, wider, or at the same size.
NEW_KEYS = {"zero keys": "zero", "random keys": "random"}
NOISE = {"faint noise": 0.3, "strong noise": 1.0}
UNCHANGED = "as it was"


class GrowthTrial(Trial):
    """Its `init` says how the model of the run that it comes `after` is enlarged."""

    def continued(self, model: Network) -> Network:
        seed = self.recipe.seed + self.steps_before  # or each stage would add the same tokens
        if self.init in NEW_KEYS:
            factor = self.settings["tokens"] / model.settings["tokens"]
            return grow(model, factor, keys=NEW_KEYS[self.init], seed=seed)
        if self.init in NOISE:
            copies = self.settings["width"] // model.config.width
            return hyperclone(model, copies, NOISE[self.init], seed=seed)
        return model
