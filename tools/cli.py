"""The `afterplay` command: its subcommands, and how it ends."""

import gc
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from .. import AfterplayError, CheckFailed, Stopped, __version__
from . import care_commands, log_commands, run_commands
from .terminal import print_json, warn

app = App(
    name="afterplay",
    help="Make a frozen language model better at a job by learning from outcomes, and prove what it learned.",
    version=__version__,
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
)
learn = App(name="learn", help="Learn a job, and measure the gain on held-out episodes.")
learn.command(run_commands.learn_game, name="game")
learn.command(run_commands.learn_tasks, name="tasks")
evaluate = App(name="eval", help="Measure a context, or a model alone, on held-out episodes.")
evaluate.command(run_commands.evaluate_game, name="game")
evaluate.command(run_commands.evaluate_tasks, name="tasks")
sandbox = App(name="sandbox", help="Where the commands that a model writes are run.")
sandbox.command(care_commands.prepare)
for command in (
    learn,
    evaluate,
    run_commands.resume,
    run_commands.doctor,
    log_commands.replay,
    log_commands.verify,
    log_commands.runs,
    log_commands.show,
    log_commands.events,
    log_commands.memory,
    log_commands.export,
    care_commands.erase,
    sandbox,
):
    app.command(command)


def run(arguments: Sequence[str]) -> int:
    """Carry out a command line, and return its exit status."""
    try:
        status = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
        return status or 0
    except (CycloptsError, AfterplayError) as error:
        warn(f"afterplay: {error}")
        if "--json" in arguments:
            print_json({"error": str(error)})
        return 1 if isinstance(error, CheckFailed) else 3 if isinstance(error, Stopped) else 2
    except KeyboardInterrupt:
        return 130
    except SystemExit as request:  # cyclopts turns Ctrl-C into this
        return int(request.code or 0)
    except BrokenPipeError:
        # Whoever was reading, such as `head`, has had enough. Python must not flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def main() -> None:
    # A run makes many short-lived objects and few cycles, so the collector's usual pace only costs CPU.
    gc.set_threshold(50_000, 20, 20)
    sys.exit(run(sys.argv[1:]))
