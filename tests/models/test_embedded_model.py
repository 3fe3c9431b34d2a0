import json
import os
import signal
from collections import Counter

import anyio
import pytest

from afterplay.adapters.loopback import LoopbackEndpoint
from afterplay.adapters.models.choices import Odds, Token, choices_in
from afterplay.adapters.models.convert import check_convertible
from afterplay.adapters.models.opening import open_models
from afterplay.core.errors import UsageError
from afterplay.core.model import AttemptFailed
from afterplay.events.calls import Message, Request
from afterplay.events.endpoints import Endpoint

SMALL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_attention_heads": 2,
    "vocab_size": 8,
}
SPLITTERS = [
    {"type": "Digits", "individual_digits": True},
    {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True},
]
TOKENIZER = {"model": {"type": "BPE"}, "pre_tokenizer": {"pretokenizers": SPLITTERS}, "added_tokens": []}


def asking(text, max_tokens=40, **settings):
    return Request((Message("user", text),), max_tokens, **settings)


@pytest.mark.parametrize(
    ("config", "tokenizer", "template", "cause"),
    [
        ({"architectures": ["GPT2LMHeadModel"]}, {}, "t", "architecture"),
        ({"rope_scaling": {"rope_type": "llama3"}}, {}, "t", "rope_scaling"),
        ({}, {"pre_tokenizer": {"type": "Metaspace"}}, "t", "tokenizer"),
        ({}, {"post_processor": {"type": "TemplateProcessing"}}, "t", "tokenizer"),
        ({}, {}, None, "chat template"),
    ],
)
def test_what_would_not_convert_exactly_is_refused(config, tokenizer, template, cause):
    check_convertible("a/b", CONFIG, TOKENIZER, {"chat_template": "t"})
    with pytest.raises(UsageError, match=cause):
        check_convertible("a/b", CONFIG | config, TOKENIZER | tokenizer, {"chat_template": template})


def test_only_a_plain_list_of_distinct_choices_is_sampled_here():
    assert choices_in('root ::= "[check]" | "say \\"a|b\\""\n') == ("[check]", 'say "a|b"')
    for other in ('root ::= "a" | "ab"', 'root ::= "a" | [0-9]', 'root ::= "é" | "a"', 'root ::= "a" "b"'):
        assert choices_in(other) is None


@pytest.mark.anyio
async def test_choices_follow_the_models_odds_and_each_fork_is_asked_about_once():
    odds_after = {
        (): [Token(1, "[", 0.8), Token(2, "[b", 0.2)],
        (1,): [Token(3, "c", 0.5), Token(4, "be", 0.5)],
    }
    asked = []

    async def ask(path, endings):
        asked.append(endings)
        return odds_after[path]

    odds, slot = Odds(("[bet]", "[check]")), anyio.Semaphore(1)
    drawn = Counter([(await odds.draw(f"{n:016x}", ask, slot))[0] for n in range(1000)])
    assert drawn["[bet]"] == pytest.approx(600, abs=50)
    assert asked == [["[bet]", "[check]"], ["bet]", "check]"]]


@pytest.mark.anyio
async def test_a_damaged_file_is_a_clear_and_quiet_error(tmp_path, capfd):
    (tmp_path / "cut.gguf").write_bytes(b"GGUF\3\0\0\0")
    with pytest.raises(UsageError, match="whole GGUF"):
        async with open_models({"m": Endpoint(f"local:{tmp_path}/cut.gguf")}, concurrency=1):
            pass
    assert capfd.readouterr() == ("", "")


@pytest.mark.anyio
async def test_a_missing_libgomp_is_explained(tmp_path, monkeypatch):
    (tmp_path / "xllamacpp.py").write_text(
        "raise ImportError('libgomp.so.1: cannot open shared object file')"
    )
    (tmp_path / "a.gguf").write_bytes(b"GGUF")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UsageError, match="libgomp1"):
        async with open_models({"m": Endpoint(f"local:{tmp_path}/a.gguf")}, concurrency=1):
            pass


@pytest.mark.anyio
async def test_a_model_that_cannot_be_downloaded_is_a_clear_error(tmp_path, monkeypatch):
    with LoopbackEndpoint(lambda body, key: "") as hub:
        for variable in ("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"):
            monkeypatch.setenv(variable, str(tmp_path))
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        with pytest.raises(UsageError, match="owner/repo"):
            async with open_models({"m": Endpoint("local:owner/repo")}, concurrency=1):
                pass


@pytest.mark.real_model
@pytest.mark.anyio
async def test_a_real_model_answers_and_keeps_to_a_grammar_and_a_schema(capfd):
    interrupt = signal.getsignal(signal.SIGINT)
    endpoints = {"a": Endpoint(SMALL, context_tokens=512), "b": Endpoint(SMALL, context_tokens=256)}
    async with open_models(endpoints, concurrency=2) as models:
        model, key = models["a"], "f" * 16
        engine = model._process.pid
        assert models["b"]._process.pid == engine

        reply, usage = await model.complete(asking("What is the capital of France?", 12, temperature=0), key)
        assert "Paris" in reply.text
        assert usage.input and usage.output and usage.cost == 0.0

        for grammar in ('root ::= "[Paris]" | "[Pear]"', 'root ::= "[" ("Paris" | "Pear") "]"'):
            reply, _ = await model.complete(asking("Name a city.", temperature=0, grammar=grammar), key)
            assert (reply.text, reply.finish) == ("[Paris]", "stop")

        schema = {"type": "object", "properties": {"n": {"enum": [1, 2]}}, "required": ["n"]}
        schema_text = json.dumps(schema | {"additionalProperties": False})
        reply, _ = await model.complete(asking("Pick a number.", temperature=0, schema=schema_text), key)
        assert json.loads(reply.text)["n"] in (1, 2)

        for grammar in (None, 'root ::= "a" | "b"'):
            reply, _ = await model.complete(asking("word " * 600, grammar=grammar), key)
            assert reply.finish == "too_long"
        with pytest.raises(AttemptFailed) as failure:
            await model.complete(asking("Hello", grammar="root ::= ("), key)
        assert failure.value.kind == "fatal"

        with anyio.move_on_after(0.1):
            await model.complete(asking("Count.", 400, grammar="root ::= [0-9]{300}"), key)
    with pytest.raises(ProcessLookupError):
        os.kill(engine, 0)
    assert signal.getsignal(signal.SIGINT) == interrupt
    assert capfd.readouterr() == ("", "")
