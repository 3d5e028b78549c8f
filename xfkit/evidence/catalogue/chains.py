"""The growth study's arms: a trained base, and then stages, each with a schedule of its own."""

from dataclasses import dataclass, fields, replace
from functools import partial

from xfkit.evidence.catalogue.enquiry import Contender, Enquiry
from xfkit.evidence.catalogue.entrants import FINE_RATE, RATE, Entrant, plan_at
from xfkit.evidence.catalogue.growth_trial import UNCHANGED, GrowthTrial
from xfkit.evidence.catalogue.setups import Setup
from xfkit.evidence.catalogue.tuning import DECAY, Choice
from xfkit.evidence.experiments.search import Plan

WARM_UP = 0.1
STAGE_CHOICES: tuple[Choice, ...] = (RATE, DECAY)


@dataclass(frozen=True)
class Chain:
    """Its stages share one recipe, which is searched from the base's, by the last stage's loss."""

    name: str
    base: Entrant
    stages: tuple[Setup, ...]  # each one's sizes and steps
    how: Setup  # an `init` that says how to enlarge a model, and any change to the recipe
    choices: tuple[Choice, ...] = ()  # its own

    def plan(self, enquiry: Enquiry, scale: str) -> Plan:
        base = self.base.setup(enquiry, scale)
        links = partial(self._links, scale, base)
        first = base | {"warm_up": WARM_UP} | self.how
        best = enquiry.tune(first, self.choices + STAGE_CHOICES, lambda *tried: links(*tried)[-1])
        *earlier, last = links(self.name, best)
        enquiry.on_seeds(*earlier)  # they are trained anyway, and this records their losses
        return last

    def _links(self, scale: str, base: Setup, name: str, setup: Setup) -> list[Plan]:
        plans = [plan_at(scale, name, base, keeps_weights=True)]
        for stage in self.stages:
            last, grown = plans[-1], plan_at(scale, name, setup | stage)
            if setup["init"] == UNCHANGED:  # the base's size, for the FLOPs of the larger one
                steps = round(stage["steps"] * grown.flops_per_token / last.flops_per_token)
                grown = plan_at(scale, name, setup | {"steps": steps})
            continued = len(plans) < len(self.stages)
            same = {field.name: getattr(grown.trial, field.name) for field in fields(GrowthTrial)}
            trial = replace(GrowthTrial(**same), after=last.trial, keeps_weights=continued)
            plans.append(replace(grown, trial=trial, earlier_flops=spent(last)))
        return plans


@dataclass(frozen=True)
class AsCostly:
    """From scratch, for all the FLOPs of a rival."""

    entrant: Entrant
    rival: Contender
    choices: tuple[Choice, ...] = (RATE, FINE_RATE)  # to search again, at that length

    def plan(self, enquiry: Enquiry, scale: str) -> Plan:
        usual = self.entrant.plan(enquiry, scale)
        share = spent(self.rival.plan(enquiry, scale)) / spent(usual)
        steps = round(share * usual.trial.recipe.steps)
        fitted = Entrant(usual.name, {"steps": steps}, self.choices, like=self.entrant)
        plan = fitted.plan(enquiry, scale)
        return replace(plan, trial=replace(plan.trial, lengths=()))


def spent(plan: Plan) -> int:
    """FLOPs, with those of any earlier stages."""
    return plan.earlier_flops + plan.flops_per_token * plan.trial.tokens
