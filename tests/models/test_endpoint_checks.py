import pytest

from afterplay.adapters.models.opening import check_endpoint, provider_of
from afterplay.adapters.models.providers import PROVIDERS, route_to
from afterplay.adapters.models.sources import DEFAULT_REPOSITORY, Source, source_of
from afterplay.core.errors import UsageError
from afterplay.events.endpoints import Endpoint

URL = "http://127.0.0.1:1/v1"


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("AFTERPLAY_API_KEY", raising=False)
    for provider in PROVIDERS.values():
        for variable in (provider.url_variable, *provider.key_variables):
            monkeypatch.delenv(variable, raising=False)


def test_only_a_known_prefix_is_a_provider():
    names = ["local", "local:a.gguf", "ollama:llama3:8b", "llama3:8b", "openai", "localish"]
    assert [provider_of(name) for name in names] == ["local", "local", "ollama", None, None, None]


@pytest.mark.parametrize(
    ("endpoint", "advice"),
    [
        (Endpoint("llama3:8b"), "--base-url"),
        (Endpoint("openai:"), "names no model"),
        (Endpoint("openai:x"), "OPENAI_API_KEY"),
        (Endpoint("m", URL, "UNSET_VARIABLE"), "UNSET_VARIABLE"),
        (Endpoint("m", URL, "sk-secret"), "not the name of"),
        (Endpoint("m", "localhost:8000"), "http or https"),
        (Endpoint("m", "http://localhost:port"), "http or https"),
        (Endpoint("m", "http://localhost:99999"), "http or https"),
        (Endpoint("m", "http://me:secret@localhost"), "password"),
        (Endpoint("m", URL, input_price=1), "both"),
        (Endpoint("local", URL), "no base URL"),
        (Endpoint("local:missing.gguf"), "no file"),
        (Endpoint("local:models/missing.gguf"), "no file"),
        (Endpoint("local:../a/missing.gguf"), "no file"),
        (Endpoint("local:"), "names no model"),
    ],
)
def test_a_mistake_is_named_with_the_next_step(endpoint, advice):
    with pytest.raises(UsageError, match=advice) as error:
        check_endpoint(endpoint)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("key", ["a\nsecret", "“secret”"])
def test_a_key_that_cannot_be_sent_is_refused_unquoted(monkeypatch, key):
    monkeypatch.setenv("AFTERPLAY_API_KEY", key)
    with pytest.raises(UsageError, match="AFTERPLAY_API_KEY") as error:
        check_endpoint(Endpoint("m", URL))
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("provider", "value", "expected"),
    [
        ("openai", "http://localhost:1/v1/", "http://localhost:1/v1"),
        ("openai", "http://localhost:1/v1/chat/completions?v=2", "http://localhost:1/v1?v=2"),
        ("anthropic", "http://localhost:1", "http://localhost:1/v1"),
        ("anthropic", "http://localhost:1/v1", "http://localhost:1/v1"),
        ("gemini", "http://localhost:1", "http://localhost:1/v1beta/openai"),
        ("ollama", "localhost", "http://localhost:11434/v1"),
        ("ollama", ":1", "http://127.0.0.1:1/v1"),
    ],
)
def test_a_url_variable_means_what_it_does_to_the_providers_own_client(
    monkeypatch, provider, value, expected
):
    monkeypatch.setenv(PROVIDERS[provider].url_variable, value)
    monkeypatch.setenv(PROVIDERS[provider].key_variables[-1], "key\n")
    route = route_to(Endpoint(f"{provider}:x"))
    assert (route.base_url, route.key) == (expected, "key")


def test_an_embedded_model_is_a_file_a_hub_file_or_a_repository(tmp_path):
    (tmp_path / "a.gguf").write_bytes(b"GGUF")
    (tmp_path / "b.gguf").write_bytes(b"<html>")
    assert source_of("local") == Source(DEFAULT_REPOSITORY)
    assert source_of("local:a.gguf") == Source(file=str(tmp_path.resolve() / "a.gguf"))
    assert source_of("local:owner/repo/q8/a.gguf") == Source("owner/repo", "q8/a.gguf")
    with pytest.raises(UsageError, match="not a GGUF"):
        source_of("local:b.gguf")
