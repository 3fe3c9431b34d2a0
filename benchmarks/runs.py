"""What the benchmarks of learning share: a run that is made only once, and its figures as text."""

from datetime import datetime

import afterplay


async def once(job, subject, name, home, **settings):
    if name in {run.run for run in afterplay.list_runs(home)}:
        return await afterplay.resume(name, home=home)
    return await job(subject, run_id=name, home=home, preset="quick", **settings)


def gain(result):
    mean, low, high = (100 * value for value in (result.gain, *result.gain_ci95))
    return f"{result.baseline:.0%} → {result.score:.0%}, {mean:+.0f} ({low:+.0f} to {high:+.0f})"


def seconds(summary):
    *_, last = afterplay.read_events(summary.path, after=summary.events - 1)
    return last.time / 1e6 - datetime.fromisoformat(summary.started).timestamp()
