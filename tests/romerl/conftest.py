import json
import re
from functools import partial

import pytest

import afterplay
from afterplay.testing import scripted_reply

ANIMALS = ("cat", "dog", "owl", "fox", "elk", "bee")


def copying(body, key):
    """Guesses one of two answers, unless a success for the same animal is in sight. Then it copies that."""
    if "response_format" in body:
        return scripted_reply(body, key)
    seen = "\n".join(message["content"] for message in body["messages"][1:])
    animal = re.findall(r"which side does the (\w+)", seen)[-1]
    worked = re.search(rf"the {animal} [^\n]*\nThis worked:\n(Answer: \w+)", seen)
    return worked[1] if worked else f"Answer: {'left' if key < '6' else 'up'}"


@pytest.fixture
def rows():
    return [
        {
            "task": f"On which side does the {animal} {animal} {animal} sleep at {hour}?",
            "answer": "left",
            "domain": animal,
        }
        for animal in ANIMALS
        for hour in range(5)
    ]


@pytest.fixture
def task_file(rows, tmp_path):
    (tmp_path / "sides.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path / "sides.jsonl"


@pytest.fixture
def served(endpoint):
    endpoint.respond = copying
    return {"model": "scripted", "embed_model": "words", "base_url": endpoint.url}


@pytest.fixture
def served_flags(served):
    return [f"--set={key}={value}" for key, value in served.items()]


@pytest.fixture
def learn_tasks(served, task_file):
    return lambda tasks=task_file, **settings: afterplay.learn_tasks(
        tasks, **served | {"batch": 6} | settings
    )


@pytest.fixture
def open_memory(endpoint):
    return partial(afterplay.open_memory, "support", embed_model="words", base_url=endpoint.url, related=0.5)
