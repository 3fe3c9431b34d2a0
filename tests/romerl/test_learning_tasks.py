import json
import time
from contextlib import asynccontextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from random import Random

import anyio
import pytest

import afterplay
from afterplay import Feedback, Opening

EXAMPLES = Path(__file__).parents[2] / "examples"


def events(summary, *types, stream=None):
    return [record.event for record in afterplay.read_events(summary.run, types=types, stream=stream)]


@pytest.mark.trio
async def test_a_model_that_copies_successes_gains_on_held_out_tasks(learn_tasks, rows, endpoint):
    summary = await learn_tasks(epochs=4, omega=0.1, failures=False)
    result, (started,) = summary.result, events(summary, "TasksStarted")
    assert (len(started.train), len(started.test), result.n) == (21, 9, 9)
    assert not {card.text for card in started.train} & {card.text for card in started.test}
    assert result.score == 1 > result.baseline and set(result.domains) <= {row["domain"] for row in rows}
    assert summary.training[0].success < summary.training[-1].success
    assert summary.calls == len(endpoint.calls) + len(endpoint.embedding_calls)
    assert sum(epoch.calls for epoch in summary.training) == len(endpoint.calls) - 2 * 9


def test_one_digest_at_any_concurrency_on_either_loop_with_faults(learn_tasks, endpoint):
    clean = anyio.run(partial(learn_tasks, concurrency=1), backend="trio")
    endpoint.latency = lambda key: Random(key).random() / 100
    endpoint.fault = lambda key, attempt: Random(f"{key}{attempt}").choice(
        [None] * 12 + ["429", "500", "reset"]
    )
    assert anyio.run(partial(learn_tasks, concurrency=64), backend="asyncio").digest == clean.digest


def test_kill_9_and_resume_give_one_digest_and_replay_needs_no_task_file(
    cli, launch, served_flags, endpoint, task_file
):
    command = ["learn", "tasks", task_file, *served_flags, "--concurrency", 3]
    clean = cli(*command, "--json").json
    endpoint.calls.clear()
    endpoint.latency = lambda key: 0.005
    command += ["--run-id", "crash"]
    for moment in (10, 45, 80):
        child = launch(*command)
        while len(endpoint.calls) < moment:
            assert child.poll() is None, child.stderr.read()
            time.sleep(0.001)
        child.kill()
        child.wait()
        command = ["resume", "crash"]
    assert cli(*command, "--json").json["digest"] == clean["digest"]
    assert len(endpoint.calls) <= clean["calls"] + 3 * 3
    task_file.unlink()
    assert cli("replay", "crash").status == 0
    assert "Cold-Q" in cli("show", "crash").out and "held-out tasks" in cli("show", "crash").out


@pytest.mark.trio
async def test_each_policy_keeps_and_spends_what_it_should(learn_tasks):
    runs = {policy: await learn_tasks(policy=policy) for policy in ("none", "rag", "memp", "memrl", "romerl")}
    last = {policy: run.training[-1] for policy, run in runs.items()}
    for policy, run in runs.items():
        assert (await afterplay.replay(run.run)).identical
        assert bool(events(run, "Distilled")) == (policy in ("memp", "memrl", "romerl"))
        assert (
            (last[policy].cold_q is not None)
            == bool(events(run, "QUpdated"))
            == (policy in ("memrl", "romerl"))
        )
    assert (last["none"].memories, last["memrl"].memories) == (0, 3 * 21)
    assert last["rag"].memories == round(sum(21 * epoch.success for epoch in runs["rag"].training))
    assert last["romerl"].memories < last["memrl"].memories and runs["romerl"].calls < runs["memrl"].calls
    assert runs["none"].result.gain is None and runs["none"].result.score == runs["romerl"].result.baseline


@pytest.mark.trio
async def test_a_batch_runs_on_frozen_memory_then_updates_then_writes(learn_tasks):
    summary = await learn_tasks(batch=100, epochs=2)
    kinds = [
        type(event).__name__
        for event in events(summary, "Recalled", "QUpdated", "CoordinateFilled", stream="coach")
    ]
    phases = [kind for at, kind in enumerate(kinds) if kinds[at - 1 : at] != [kind]]
    assert phases == ["Recalled", "CoordinateFilled", "Recalled", "QUpdated", "CoordinateFilled"]
    filled = {event.memory for event in events(summary, "CoordinateFilled")}
    assert {event.memory for event in events(summary, "Distilled")} == filled
    assert not events(summary, "QUpdated", "CoordinateFilled", stream="eval")


@pytest.mark.trio
async def test_the_noise_test_blanks_a_share_and_follows_it(learn_tasks):
    summary = await learn_tasks(policy="memrl", noise=0.2, epochs=4)
    blanked = {event.memory for event in events(summary, "Blanked")}
    assert len(blanked) == 4 and summary.training[-1].noise_share == pytest.approx(4 / 84, abs=1e-3)
    assert all(
        "Answer" not in entry.text for entry in afterplay.read_memory(summary.run) if entry.id in blanked
    )
    assert summary.training[0].noise_updates == 0 and summary.training[-1].noise_updates is not None


@pytest.mark.trio
async def test_a_frozen_memory_moves_to_another_model_and_is_scored_on_unseen_tasks_only(
    learn_tasks, served, task_file
):
    learned = await learn_tasks(epochs=4, omega=0.1)
    settings = served | {"model": "another", "omega": 0.1}
    moved = await afterplay.evaluate_tasks(task_file, from_run=learned.run, **settings)
    assert (moved.result.n, moved.result.score) == (
        9,
        learned.result.score,
    ) and "21 test tasks" in moved.caveats[0]
    assert (await afterplay.replay(moved.run)).identical
    alone = await afterplay.evaluate_tasks(task_file, **served)
    assert (alone.result.n, alone.result.gain) == (30, None)
    further = await learn_tasks(context=afterplay.export_context(learned.run), epochs=0, omega=0.1)
    assert further.result.baseline == learned.result.score
    assert [e.text for e in afterplay.read_memory(further.run)] == [
        e.text for e in afterplay.read_memory(learned.run)
    ]


@pytest.mark.trio
async def test_a_test_file_that_overlaps_is_kept_out_of_training(learn_tasks, rows):
    summary = await learn_tasks(rows, test=rows[:4], epochs=1)
    assert summary.training[0].episodes == 26 and "4 training tasks" in summary.caveats[0]
    with pytest.raises(afterplay.UsageError, match="0 tasks to train on"):
        await learn_tasks(rows, test=rows)


@pytest.mark.trio
async def test_a_judge_that_gives_no_verdict_voids_the_episode(learn_tasks, endpoint):
    respond = endpoint.respond

    def judge(body, key):
        if body["model"] != "judge":
            return respond(body, key)
        question = body["messages"][1]["content"]
        return "Hmm." if "cat sleep at 1" in question else json.dumps({"correct": question.endswith("left")})

    endpoint.respond = judge
    summary = await learn_tasks(judge="model", judge_model="judge", epochs=1)
    assert summary.voided in (1, 2) and summary.result.score > 0
    assert not any("cat sleep at 1" in entry.text for entry in afterplay.read_memory(summary.run))


class Counting:
    """A task with outside state: it counts its steps, and notes each in a list that the test holds."""

    def __init__(self, name, done, drift=0):
        self.id = self.text = name
        self.done, self.drift = done, drift

    @asynccontextmanager
    async def start(self):
        task, count = self, iter(range(1, 9))

        class Episode:
            opening = Opening("Count.", task.text)

            async def step(self, reply):
                task.done.append(step := next(count))
                return Feedback(reply, f"step {step + task.drift}", 1.0 if step == 3 else None)

        yield Episode()


@pytest.mark.anyio
@pytest.mark.parametrize("drift", [0, 10])
async def test_an_episode_cut_short_is_rebuilt_or_restarted_and_replay_takes_no_step(drift, served, endpoint):
    endpoint.respond, done = (lambda body, key: "next"), []
    settings = served | {"policy": "none", "epochs": 1, "concurrency": 1}
    learn = partial(afterplay.learn_tasks, [Counting("a", done)], test=[Counting("b", done)], **settings)
    clean = await learn()
    with pytest.raises(afterplay.Stopped):
        await learn(run_id="cut", max_calls=3)
    resumed = await afterplay.resume(
        "cut", max_calls=99, load=([Counting("a", done, drift)], [Counting("b", done, drift)])
    )
    restarts = [step for step in events(resumed, "StepTaken") if step.feedback is None]
    assert (resumed.digest == clean.digest, bool(restarts), resumed.result.score) == (
        not drift,
        bool(drift),
        1,
    )
    done.clear()
    assert (await afterplay.replay("cut")).identical and not done


def test_a_changed_task_file_or_somebody_elses_is_not_resumed(
    cli, served_flags, task_file, endpoint, monkeypatch, tmp_path
):
    assert cli("learn", "tasks", task_file, *served_flags, "--run-id", "r", "--max-calls", 9).status == 3
    original = task_file.read_text()
    task_file.write_text(original.replace("owl", "hen"))
    assert "has changed or gone" in cli("resume", "r", "--max-calls", 999).err
    task_file.write_text(original)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "somebody-else"))
    assert "--load" in cli("resume", "r", "--base-url", endpoint.url).err
    assert cli("resume", "r", "--base-url", endpoint.url, "--load", task_file).status == 0


def test_a_bad_test_file_is_named_before_any_call(cli, served_flags, task_file, endpoint, tmp_path):
    (tmp_path / "held-out.csv").write_text("task,answer\nWhat?,1\nAnd?,\n")
    refused = cli("learn", "tasks", task_file, "--test", tmp_path / "held-out.csv", *served_flags)
    assert refused.status == 2 and "held-out.csv, line 3" in refused.err
    assert not endpoint.calls and not endpoint.embedding_calls


@pytest.mark.parametrize("tasks", ["sql-basics", f"{EXAMPLES}/guessing.py:tasks"])
def test_multi_turn_and_sql_tasks_learn_and_replay(tasks, cli, served_flags, endpoint):
    endpoint.respond = lambda body, key: "SELECT COUNT(*) FROM cars; 3"
    flags = ("--epochs", 1, "--train-limit", 4, "--set", "distil=false", "--repeats", 2, "--json")
    summary = cli("learn", "tasks", tasks, *served_flags, *flags).json
    assert summary["voided"] == 0 and len(summary["result"]["repeats"]) == 2
    assert cli("replay", summary["run"]).status == 0


@pytest.mark.trio
async def test_what_is_given_wins_over_the_preset_and_that_over_the_embedder(learn_tasks):
    (started,) = events(await learn_tasks(preset="quick", epochs=1, distil=True, top_k=5), "TasksStarted")
    settings = started.settings
    assert (settings.epochs, settings.batch, settings.distil, settings.top_k) == (1, 6, True, 5)
    assert (settings.failures, settings.related, settings.same) == (False, 0, 0.95)


@pytest.mark.trio
async def test_without_revisiting_a_solved_task_is_not_tried_again(learn_tasks):
    progress = []
    summary = await learn_tasks(revisit=False, epochs=4, on_progress=progress.append)
    for before, after in pairwise(summary.training):
        assert after.episodes == round(21 * (1 - before.cumulative_success)) < 21
    assert progress[0].planned > progress[-1].planned == progress[-1].episodes == summary.episodes


@pytest.mark.trio
async def test_the_quick_preset_shows_one_success_as_a_turn_and_never_the_same_to_a_task_twice(
    learn_tasks, endpoint
):
    endpoint.respond = lambda body, key: f"Answer: {'left' if key < '3' else 'up'}"
    summary = await learn_tasks(preset="quick", epochs=4, batch=64)
    for call in events(summary, "CallAnswered", stream="eval/learned"):
        assert [message.role for message in call.request.messages] == ["system", "user", "assistant", "user"]
        assert call.request.messages[2].content == "Answer: left"
    shown = [
        (each.episode.partition(".")[2], each.shown[0].task)
        for each in events(summary, "Recalled", stream="coach")
        if each.shown
    ]
    assert len(set(shown)) == len(shown) > 21
