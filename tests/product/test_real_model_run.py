import pytest

import afterplay

SMALLEST = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.real_model
@pytest.mark.trio
async def test_a_real_model_plays_legal_poker_and_its_run_replays():
    summary = await afterplay.learn_game(
        "KuhnPoker-v0", model=SMALLEST, generations=2, population=1, games=12, eval_games=12, max_tokens=60
    )
    assert (summary.episodes, summary.voided, summary.cost, summary.result.n) == (48, 0, 0, 12)
    moves = [record.event for record in afterplay.read_events(summary.run, types=["MovePlayed"])]
    assert all(move.legal for move in moves) and len({move.move for move in moves}) > 2
    assert afterplay.export_context(summary.run)["notes"]
    assert (await afterplay.replay(summary.run)).identical
