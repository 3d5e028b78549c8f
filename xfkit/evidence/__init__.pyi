# The public names and their homes. lazy_loader reads this file, as type checkers do.

from .catalogue.growth import growth_base as growth_base
from .catalogue.index import claims as claims
from .catalogue.ladder import baseline_attempts as baseline_attempts
from .catalogue.ladder import baseline_runs as baseline_runs
from .catalogue.ladder import judge as judge
from .catalogue.ladder import recorded_runs as recorded_runs
from .catalogue.ladder import search_runs as search_runs
from .catalogue.ladder import tuned as tuned
from .catalogue.ladder import tuning_steps as tuning_steps
from .catalogue.records import recorded_comparison as recorded_comparison
from .catalogue.scoreboard import reproduce as reproduce
from .experiments.trials import Record as Record
from .experiments.verdicts import Verdict as Verdict
from .measures.costs import Cost as Cost
from .measures.costs import cost as cost
from .measures.insides import look_inside as look_inside
from .measures.signals import GainLog as GainLog
from .measures.signals import Signals as Signals
from .measures.signals import probe as probe
from .measures.speed import bench as bench
