"""`cuvee tune`"""

from typing import Annotated, Any

from typer import Option

from cuvee.cli import shared
from cuvee.cli.fit import fit, run_fit_command


@shared.include_options(fit)
def tune(
    *,
    trials: Annotated[int, Option(min=1, metavar="N", help="How many recipes to try.")] = 50,
    time_limit: Annotated[float | None, Option(min=0.01, metavar="SECONDS", help="For all the training.")] = None,
    **shared_options: Any,
) -> None:
    """Like fit, but search for the best blend. Run it again to resume."""
    run_fit_command(shared_options | {"time_limit": time_limit}, trials)
