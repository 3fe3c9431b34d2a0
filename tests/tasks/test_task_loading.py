"""Task files as people save them, the published shapes, and users' own code."""

import json
import sys
from pathlib import Path

import pytest

from afterplay.adapters.tasks.judges import exact, gaia, numeric
from afterplay.adapters.tasks.loading import load_suite, names_code
from afterplay.core.errors import UsageError

GUESSING = Path(__file__).parents[2] / "examples" / "guessing.py"
CLEAN = 'task,answer\n"Six, doubled?",12\n"Is ice\ncold?",True\n'
ONE, TWO = '{"task": "Six, doubled?", "answer": 12.0}', '{"task": "Is ice\\r\\ncold?\\u0000", "answer": true}'


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def load(name, content, **options):
        path = Path(name.partition(":")[0])
        path.parent.mkdir(exist_ok=True)
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return load_suite(name, **options)

    return load


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("a.csv", 'sep=;\nTask;Answer\nSix, doubled?;12\n"Is ice\ncold?";True'),
        (
            "a.CSV",
            'My "quiz, part 1\n,\n Question , Expected Answer,\n"Six,\xa0doubled?", 12,\n,,\n\n"Is ice\ncold?",True',
        ),
        ("a.tsv", '\tinput\ttarget\n0\tSix, doubled?\t12\n1\t"Is ice\ncold?"\tTrue\n'),
        ("a.csv", CLEAN + CLEAN),
        ("a.jsonl", f"\ufeff{ONE}\r\n\r\n{TWO}\r\n{ONE}"),
        ("a.jsonl", f"[{ONE},\n{TWO}]"),
        ("a.json", f"{ONE}\n{TWO}"),
        ("a.json", f'{{"title": "Quiz", "tasks": [{ONE}, {{}}, {TWO}]}}'),
    ],
)
def test_a_file_saved_another_way_gives_the_same_tasks(load, name, content):
    clean = load("clean.csv", CLEAN).tasks
    assert [(task.text, task.reference) for task in clean] == [
        ("Six, doubled?", "12"),
        ("Is ice\ncold?", "True"),
    ]
    assert load(name, content).tasks == clean


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN + "Six, doubled?,12\n", "line 5: the row has 3 fields"),
        ("a.csv", CLEAN + '"Why?,1\nHow?,2\n', "line 5: a quoted field"),
        ("a.csv", CLEAN + "Why?,\n", "line 5: the `answer` is missing"),
        ("a.csv", CLEAN + '"Six, doubled?",13\n', "line 5: this task differs from the one at a.csv, line 2"),
        ("a.csv", "id,task,answer\n1,a,b\n1,c,d", "line 3: .*same id, '1'"),
        ("a.csv", "\nwhat,why\na,b", "line 2: .*no header"),
        ("a.csv", "task,answer,Answer\na,b,c", "line 1: two columns"),
        ("a.csv", "task,input,answer\na,b,c", "line 2: `task` and `input` could each be the task"),
        ("a.csv", "task;answer\nHalf of 7?;3,5", "line 2: .*two ways"),
        ("a.csv", "task;answer\nHow many?;1.250", "line 2: .*two ways"),
        ("a.tsv", "task\tanswer\nHalf of 7?\t3,5", "line 2: .*two ways"),
        ("a.jsonl", f"{ONE}\n{TWO[:-1]}\n{ONE}", "line 2: this is not valid JSON"),
        ("a.jsonl", f'{ONE}\n{{"task": "a", "answer": NaN}}', "line 2: the `answer` is missing"),
        ("a.jsonl", '{"task": "a", "answer": 1, "answer": 2}', "line 1: the key 'answer' appears twice"),
        ("a.json", f'[\n{ONE},\n{{"task": "a", "answer": [1, 2]}}]', "line 3: the answer is a list"),
        ("a.json", f"[\n{ONE},\n3]", "line 3: a task must be an object"),
        ("a.json", f'{{"train": [{ONE}], "test": [{TWO}]}}', "line 1: there are several lists"),
    ],
)
def test_what_is_broken_or_ambiguous_is_refused_with_its_line(load, name, content, message):
    with pytest.raises(UsageError, match=f"{name}, {message}"):
        load(name, content)


def test_a_long_field_and_half_an_emoji_load(load):
    assert len(load("a.csv", f"task,answer\n{'x' * 200_000},1").tasks[0].text) == 200_000
    assert load("a.json", {"task": "Hi \ud83d", "answer": 1}).tasks[0].text == "Hi ?"


def test_small_text_attachments_are_shown_but_are_no_part_of_the_text(load):
    Path("notes.txt").write_text("It is 4.")
    (task,) = load("a.json", {"task": "What is it?", "answer": 4, "files": ["notes.txt"]}).tasks
    assert task.text == "What is it?"
    assert task.opening.observation == "What is it?\n\nFile notes.txt:\nIt is 4."


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../outer.txt", "outside"),
        ("link.txt", "outside"),
        ("gone.txt", "no file"),
        ("big.txt", "larger"),
        ("a.png", "not text"),
    ],
)
def test_other_attachments_are_refused(load, name, message):
    Path("outer.txt").write_text("private")
    Path("set").mkdir()
    Path("set/link.txt").symlink_to("../outer.txt")
    Path("set/big.txt").write_text("x" * 30_000)
    with pytest.raises(UsageError, match=f"line 2: .*{message}"):
        load("set/a.csv", f"task,answer,files\nWhat?,1,{name}")


def test_gsm8k_and_bbh_get_their_own_judges(load):
    (task,) = load("a.jsonl", {"question": "Eggs?", "answer": "3*400=<<3*400=1200>>1200\n#### 1,200"}).tasks
    assert (task.reference, task.judge) == ("1,200", numeric)
    (task,) = load("a.json", {"canary": "x", "examples": [{"input": "1 + 1 =", "target": "2"}]}).tasks
    assert task.judge is exact


def test_gaia_leaves_out_attachments_that_are_not_text(load):
    row = {"task_id": "a", "Question": "Who?", "Level": 1, "Final answer": "Ada", "file_name": ""}
    suite = load("metadata.json", [row, {**row, "task_id": "b", "file_name": "b.mp3"}])
    assert [(task.id, task.domain, task.judge) for task in suite.tasks] == [("a", "level-1", gaia)]
    assert suite.caveats[0].endswith(": 1.")
    with pytest.raises(UsageError, match="hides its answers"):
        load("metadata.json", [{**row, "Final answer": "?"}])


def test_hle_loads_from_parquet_without_its_images(load):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    row = {
        "id": "a",
        "question": "Why?",
        "image": "",
        "answer": "7",
        "answer_type": "exactMatch",
        "category": "Math",
    }
    parquet.write_table(arrow.Table.from_pylist([row, {**row, "id": "b", "image": "data:,"}]), "hle.parquet")
    suite = load_suite("hle.parquet")
    assert [(task.id, task.domain, task.judge) for task in suite.tasks] == [("a", "Math", "model")]
    assert suite.caveats == ["Questions left out because they have an image: 1."]
    with pytest.raises(UsageError, match="as Parquet"):
        load("a.parquet", CLEAN)


def test_parquet_without_pyarrow_names_the_extra(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UsageError, match=r"afterplay\[parquet\]"):
        load("a.parquet", "")


def test_an_object_from_id_to_task_keeps_the_ids(load):
    assert [task.id for task in load("a.json", f'{{"x": {ONE}, "y": {TWO}}}').tasks] == ["x", "y"]


def test_only_a_module_and_a_name_is_code():
    assert all(map(names_code, ("a.b:tasks", "a/b.py:tasks")))
    assert not any(map(names_code, ("sql-basics", "a.csv", "run:2.csv", "12:30/a.jsonl", "exact")))


def test_code_may_give_rows_and_a_judge(load):
    code = "def rows():\n    yield {'task': 'Why?', 'answer': 1}\ndef judge(a, b, c): return True"
    (task,) = load("mine.py:rows", code, judge="mine.py:judge").tasks
    assert (task.text, task.judge.__name__) == ("Why?", "judge")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("tasks = [object()]", r"item 1.*lacks `id`.*`start\(\)`"),
        ("tasks = 3", "not a Suite"),
        ("tasks = []", "holds no tasks"),
        ("def tasks():\n    yield 1 / 0", "ZeroDivisionError"),
        ("class T:\n    id = text = 'a'\n    async def start(self): ...\ntasks = [T()]", "context manager"),
    ],
)
def test_code_that_gives_no_tasks_is_refused(load, code, message):
    with pytest.raises(UsageError, match=message):
        load("mine.py:tasks", code)


def test_a_judge_that_cannot_apply_is_refused(load):
    with pytest.raises(UsageError, match="no judge 'fuzzy'"):
        load("a.csv", CLEAN, judge="fuzzy")
    with pytest.raises(UsageError, match=r"line 3: .*no number"):
        load("a.csv", CLEAN, judge="numeric")
    with pytest.raises(UsageError, match="grade themselves"):
        load_suite("sql-basics", judge="exact")


@pytest.mark.anyio
async def test_halving_wins_every_game_of_the_example(load):
    for task in load_suite(f"{GUESSING}:tasks").tasks:
        low, high = 1, 31
        async with task.start() as episode:
            while (feedback := await episode.step(f"I say {(guess := (low + high) // 2)}")).reward is None:
                low, high = (guess + 1, high) if feedback.observation == "Higher." else (low, guess - 1)
        assert feedback.reward == 1
