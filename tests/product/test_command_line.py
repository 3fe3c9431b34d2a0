import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import afterplay

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def learned(cli, small_flags):
    return cli("learn", "game", "kuhn", *small_flags, "--run-id", "first", "--json").json


def test_json_has_the_promised_fields(learned, cli, endpoint):
    assert learned["run"] == "first" and learned["status"] == "finished" and learned["cost"] is None
    assert learned["calls"] == len(endpoint.calls) and learned["episodes"] == 2 * 3 * 6 + 2 * 6
    assert learned["tokens"]["input"] > learned["tokens"]["output"] > 0
    result = learned["result"]
    assert (
        result["gain"] == pytest.approx(result["score"] - result["baseline"], abs=1e-3) and result["n"] == 6
    )
    assert result["gain_ci95"][0] < result["gain"] < result["gain_ci95"][1]
    assert cli("show", "fir", "--json").json == cli("show", learned["path"], "--json").json == learned
    replayed = cli("replay", "first", "--json").json
    assert {key: replayed[key] for key in ("run", "digest", "events")}.items() <= learned.items()
    assert (replayed["identical"], replayed["divergence"]) == (True, None)
    assert {"prompt", "note"} < {entry["kind"] for entry in cli("memory", "first", "--json").json["entries"]}
    assert len(cli("events", "first", "--json").json["events"]) == learned["events"]


def test_the_summary_says_what_happened_and_what_to_do_next(learned, cli):
    text = cli("show", "first").out
    for expected in (
        "Win rate on 6 held-out games",
        "95% interval",
        "cannot be told",
        "first.db",
        "replay first",
    ):
        assert expected in text
    assert "first  finished" in cli("runs").out


def test_events_can_be_filtered_and_followed(learned, cli):
    filters = ("--stream", "gen-1", "--type", "Rated", "--json")
    rated = cli("events", "first", *filters).json["events"]
    assert [(e["stream"], e["body"]["candidate"]) for e in rated] == [
        ("gen-1/rater", c) for c in ("c0", "c1.1", "c1.2")
    ]
    assert cli("events", "first", "--follow", *filters).json["events"] == rated
    assert cli("events", "first", "--stream", "nowhere", "--json").json == {"events": []}


def test_an_export_is_a_context_file_that_learning_goes_on_from(learned, cli, small_flags, tmp_path):
    assert cli("export", "first", "-o", tmp_path / "context.json").status == 0
    exported = json.loads((tmp_path / "context.json").read_text())
    assert exported == cli("export", "first").json and exported["notes"] and exported["bank"]
    flags = ("--context", tmp_path / "context.json", "--run-id", "second", "--max-calls", 0)
    assert cli("learn", "game", "kuhn", *small_flags, *flags).status == 3
    again = cli("export", "second").json
    assert {**again, "bank": None} == {**exported, "bank": None}
    assert all(entry in again["bank"] for entry in exported["bank"])


@pytest.mark.parametrize(
    "content",
    [b"Bet kings\nFold jacks\n", b"\xef\xbb\xbfBet kings\r\n\r\nFold jacks",
     b"# Tips\n- Bet\n  kings \n---\n2. Fold jacks\n\n",
     b'\xef\xbb\xbf{"insights": ["Bet kings", "Fold jacks"], "notes": null}'],
)  # fmt: skip
def test_a_context_file_as_people_save_it_reads_like_a_clean_one(content, cli, small_flags, tmp_path):
    (tmp_path / "context").write_bytes(content)
    cli(
        "learn",
        "game",
        "kuhn",
        *small_flags,
        "--context",
        tmp_path / "context",
        "--run-id",
        "r",
        "--max-calls",
        0,
    )
    assert cli("export", "r").json["insights"] == ["Bet kings", "Fold jacks"]


def test_a_config_file_holds_any_setting_and_flags_win(cli, endpoint, tmp_path):
    endpoint.keep_bodies = True
    (tmp_path / "rules.txt").write_text("Bet kings")
    (tmp_path / "run.toml").write_text(
        f'model = "mine"\ngenerations = 1\npopulation = 1\ngames = 50\neval-games = 2\ncontext = "rules.txt"\n'
        f'[models.mine]\nname = "served-as"\nbase_url = "{endpoint.url}"\ntemperature = 0.3\n'
        "input_price = 1\noutput_price = 2\n"
    )
    summary = cli("learn", "game", "kuhn", "--config", tmp_path / "run.toml", "--games", 2, "--json").json
    assert summary["episodes"] == 2 + 4
    assert summary["cost"] == pytest.approx(
        (summary["tokens"]["input"] + 2 * summary["tokens"]["output"]) / 1e6
    )
    assert {(body["model"], body["temperature"]) for body in endpoint.bodies} == {("served-as", 0.3)}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["KuhnPoker"], "KuhnPoker-v0"),
        (["kuhn", "--set", "generatoins=2"], "'generations'"),
        (["kuhn", "--games", "0"], "games = 0"),
        (["kuhn", "--games", "many"], "--games"),
        (["kuhn", "--concurrency", "0"], "concurrency = 0"),
        (["kuhn", "--max-cost", "nan"], "max_cost"),
        (["kuhn", "--preset", "papr"], "'paper'"),
        (["kuhn", "--run-id", "../up"], "cannot name a run"),
        (["kuhn", "--context", "missing.json"], "missing.json"),
        (["kuhn", "--config", "missing.toml"], "missing.toml"),
        (["kuhn", "--set", "rewrite_share=0.5"], "Lower pi"),
        (["kuhn", "--home", "/dev/null/x"], "--home"),
        (["kuhn", "--bogus"], "--bogus"),
        (["kuhn", "--set", "context=5"], "context must be"),
        (["kuhn", "--set", "game=kuhn"], "--set takes"),
        (["kuhn", "--set", "models=3"], "models = 3"),
        (["kuhn", "--set", "models={Scripted={input_price=1}}"], "'Scripted'"),
    ],
)
def test_bad_input_is_one_sentence_and_costs_nothing(arguments, cause, cli, small_flags, endpoint, home):
    refused = cli("learn", "game", *arguments, *small_flags)
    assert refused.status == 2 and cause in refused.err and not refused.out
    assert not endpoint.calls and not list(home.glob("*"))


def test_a_run_is_never_overwritten(learned, cli, small_flags):
    assert cli("learn", "game", "kuhn", *small_flags, "--run-id", "first").status == 2
    assert cli("export", "first", "-o", learned["path"]).status == 2
    assert cli("verify", "first", "--head", learned["head"]).status == 0
    assert cli("verify", "first", "--head", "0" * 64).status == 1


def test_a_models_text_cannot_drive_the_terminal(cli, small_flags, endpoint):
    respond = endpoint.respond
    hostile = "Bet [bold]now[/bold] \x1b[2J\x9b\u202e always"

    def answer(body, key):
        return json.dumps({"prompt": hostile}) if "Instructions:" in str(body) else respond(body, key)

    endpoint.respond = answer
    cli(
        "learn",
        "game",
        "kuhn",
        *small_flags,
        "--run-id",
        "r",
        "--set",
        f"context={{prompt={json.dumps(hostile)}}}",
    )
    for command in ("show", "memory", "events", "export"):
        out = cli(command, "r").out
        assert "[bold]now" in out and not set(out) & set("\x1b\x9b\u202e")
    assert cli("export", "r").json["prompt"] == hostile


def test_a_users_own_game_learns_and_replays(cli, small_flags):
    summary = cli("learn", "game", f"{EXAMPLES}/nim.py:Nim", *small_flags, "--preset", "quick", "--json").json
    assert summary["result"]["against"] == ["random"]
    assert cli("replay", summary["run"]).status == 0


def test_doctor_tries_the_model(cli, endpoint):
    flags = ("--model", "scripted", "--base-url", endpoint.url)
    assert cli("doctor", *flags).status == 0 and len(endpoint.calls) == 1
    endpoint.fault = lambda key, attempt: "quota"
    ill = cli("doctor", *flags, "--json")
    assert ill.status == 1 and [check["name"] for check in ill.json["checks"] if not check["ok"]] == [
        "scripted"
    ]


def test_version_and_help(cli):
    assert cli("--version").out.strip() == afterplay.__version__
    assert "--max-cost" in cli("learn", "game", "--help").out


def test_the_main_job_shows_its_progress_in_a_terminal(small_flags, endpoint):
    endpoint.latency = lambda key: 0.02
    screen, terminal = pty.openpty()
    command = [Path(sys.executable).with_name("afterplay"), "learn", "game", "KuhnPoker-v0", *small_flags]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "160"}
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=environment) as child:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert child.returncode == 0, shown.decode()
    for expected in ("never reach the pot", "no known price", "/48 episodes", "left", "━", "Win rate"):
        assert expected in shown.decode()


def test_resume_takes_its_own_config_again_and_refuses_a_change(cli, small, tmp_path):
    config = tmp_path / "run.toml"
    config.write_text(same := "".join(f"{key} = {json.dumps(value)}\n" for key, value in small.items()))
    stopped = cli("learn", "game", "kuhn", "--config", config, "--run-id", "r", "--max-calls", 9)
    assert "resume r --max-calls N" in stopped.err
    for changed in (
        same.replace("generations = 2", "generations = 9"),
        same + "[models.scripted]\nname = 'other'",
    ):
        config.write_text(changed)
        assert cli("resume", "r", "--config", config, "--max-calls", 999).status == 2
    config.write_text(same)
    assert cli("resume", "r", "--config", config, "--max-calls", 999).status == 0
