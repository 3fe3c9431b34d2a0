import logging
import random
import signal

import pytest

import afterplay
from afterplay.testing import scripted_reply

pytestmark = pytest.mark.anyio


class InProcess:
    name = "in-process"

    async def complete(self, request, key):
        body = {"messages": [{"content": message.content} for message in request.messages]}
        return afterplay.Reply("{}" if request.schema else scripted_reply(body, key)), afterplay.Usage(
            1, 1, 0.0
        )

    def cost_ceiling(self, request):
        return 0.0


async def test_events_stream_while_the_run_goes_on(small, endpoint):
    endpoint.latency = lambda key: 0.02
    async with afterplay.live(afterplay.learn_game, "kuhn", **small) as run:
        seen = [(record.seq, run.summary is None) async for record in run]
    assert [seq for seq, _ in seen] == list(range(1, run.summary.events + 1))
    assert sum(under_way for _, under_way in seen) > 100
    assert run.progress.episodes == run.progress.planned == run.summary.episodes


async def test_errors_come_out_of_a_live_block_as_themselves(small):
    with pytest.raises(afterplay.UsageError, match="no game"):
        async with afterplay.live(afterplay.learn_game, "nothing", **small):
            raise AssertionError("the block is not entered")
    with pytest.raises(afterplay.Stopped):
        async with afterplay.live(afterplay.learn_game, "kuhn", max_calls=5, **small):
            pass


async def test_a_model_and_a_game_can_be_objects():
    game, model = afterplay.load_game("kuhn"), InProcess()
    with pytest.raises(afterplay.Stopped):
        await afterplay.learn_game(
            game, model=model, run_id="r", max_calls=50, generations=1, games=2, eval_games=4
        )
    with pytest.raises(afterplay.UsageError, match="use="):
        await afterplay.resume("r", load=game, max_calls=1000)
    assert (await afterplay.resume("r", load=game, use=[model], max_calls=1000)).cost == 0
    assert (await afterplay.replay("r", load=game)).identical


async def test_a_run_leaves_the_host_alone(learn, endpoint, capfd):
    def host():
        return (
            random.getstate(),
            signal.getsignal(signal.SIGINT),
            list(logging.root.handlers),
            logging.root.level,
        )

    endpoint.fault = lambda key, attempt: "429" if key < "1" and not attempt else None
    before = host()
    await learn("KuhnPoker-v0")
    assert host() == before
    assert capfd.readouterr() == ("", "")
