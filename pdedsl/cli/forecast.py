"""`pdedsl forecast`."""

import sys
from argparse import Namespace
from pathlib import Path

from pdedsl.api.ensemble import Ensemble, check_forecast_output, make_forecast
from pdedsl.api.pictures import check_picture
from pdedsl.api.solution import load
from pdedsl.cli.values import warn_if_unverified
from pdedsl.results.forecast import write_table


def run(arguments: Namespace) -> int:
    ensemble = load(arguments.result)
    if not isinstance(ensemble, Ensemble):
        ensemble.forecast()
    keep = [*filter(None, [arguments.result, arguments.start, arguments.inputs, Path(ensemble.source.name)])]
    keep += ensemble.model.files(arguments.result.parent).values()
    if arguments.output:
        check_forecast_output(arguments.output, keep)
    if arguments.plot:
        check_picture(arguments.plot, [*keep, *filter(None, [arguments.output])])
    forecast = make_forecast(ensemble, arguments.steps, arguments.start, arguments.level, arguments.inputs)
    warn_if_unverified(ensemble.verdict, ensemble.reason)
    if forecast.divergence:
        print(f"warning: {forecast.divergence}", file=sys.stderr)
    if forecast.steps > forecast.calibrated_steps:
        print(f"note: held-out data checked the band up to step {forecast.calibrated_steps}.", file=sys.stderr)
    if arguments.output:
        forecast.save(arguments.output)
    else:
        write_table(forecast, sys.stdout.buffer)
    if arguments.plot:
        forecast.plot(arguments.plot)
        print(f"saved {arguments.plot}", file=sys.stderr)
    return 0
