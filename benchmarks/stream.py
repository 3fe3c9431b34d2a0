"""Does a live memory help the embedded model on a stream of SQL questions that never repeat, and level off?

    .venv/bin/python benchmarks/stream.py [--tasks N] [--seed N] [--preset NAME]

The questions are of the kinds in `sql-basics`, about two of its test tables, in all of its wordings, with
varied values and a customer's varied words around them. Each is answered with the memory before the memory
hears of it. The last 150 are also answered without, for a paired comparison.
"""

import argparse
import tempfile
from random import Random

import trio

import afterplay
from afterplay.adapters.models.opening import open_models
from afterplay.adapters.tasks.sql_basics import question
from afterplay.adapters.tasks.sql_basics_questions import KINDS
from afterplay.adapters.tasks.sql_basics_tables import TEST
from afterplay.core.statistics import mean_interval
from afterplay.events.calls import Message
from afterplay.events.endpoints import Endpoint

PAIRED = 150
THINGS = list(TEST)[:2]
BEFORE = ("", "Hi. ", "Hello! ", "Quick one: ", "Next: ")
AFTER = ("", " Thanks.", " Thank you!", " Cheers.")


def stream(rng):
    seen = set()
    while True:
        thing, kind = rng.choice(THINGS), rng.choice(list(KINDS))
        wording = rng.choice(BEFORE) + rng.choice(KINDS[kind][1]) + rng.choice(AFTER)
        task = question(thing, TEST[thing], kind, wording, rng.randrange(4))
        if task.text not in seen:
            seen.add(task.text)
            yield task


async def answer(model, task, recalled, temperature, rng):
    async with task.start() as episode:
        opening = episode.opening
        user = f"{recalled}\n\n{opening.observation}".strip()
        messages = (Message("system", opening.instructions), Message("user", user))
        request = afterplay.Request(messages, 96, temperature, grammar=opening.grammar)
        reply, _ = await model.complete(request, f"{rng.getrandbits(64):016x}")
        return await episode.step(reply.text)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=800)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--preset", default="quick")
    options = parser.parse_args()
    rng, rewards, pairs = Random(options.seed), [], []
    print("| Tasks | Success in the last 100 | Memories |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as home:
        async with (
            open_models({"local": Endpoint("local")}, concurrency=1) as models,
            afterplay.open_memory("stream", home=home, preset=options.preset) as memory,
        ):
            for number, task in zip(range(1, options.tasks + 1), stream(Random(options.seed)), strict=False):
                recall = await memory.recall(task.text)
                feedback = await answer(models["local"], task, recall.prompt, 0.0, rng)
                await memory.record(recall.id, trajectory=feedback.action, reward=feedback.reward)
                rewards.append(feedback.reward)
                if number > options.tasks - PAIRED:
                    pairs.append(
                        (feedback.reward, (await answer(models["local"], task, "", 0.0, rng)).reward)
                    )
                if number % 100 == 0:
                    size = len(afterplay.read_memory("stream", home=home))
                    print(f"| {number} | {sum(rewards[-100:]) / 100:.0%} | {size} |", flush=True)
        identical = (await afterplay.replay("stream", home=home)).identical
    gain, (low, high) = mean_interval([[after - before] for after, before in pairs], -1, 1)
    after, before = (sum(column) / len(pairs) for column in zip(*pairs, strict=True))
    points = f"{100 * gain:+.0f} ({100 * low:+.0f} to {100 * high:+.0f})"
    print(f"\nThe last {len(pairs)}: {before:.0%} → {after:.0%}, {points}")
    print("The memory replays" if identical else "The memory does NOT replay")


if __name__ == "__main__":
    trio.run(main)
