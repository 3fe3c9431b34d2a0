"""Named budgets. Each is a list of changes to the paper's settings."""

REVISION = 1
"""Raise it with any change that makes the same seed and answers give other events."""

PRESETS: dict[str, dict[str, object]] = {
    "paper": {},
    "standard": {"games": 24, "reflect_games": 10, "eval_games": 100, "notes": True, "list_moves": True},
    "quick": {
        "generations": 3,
        "population": 3,
        "games": 24,
        "eval_games": 120,
        "view": "brief",
        "list_moves": True,
        "notes": True,
        "reflect_temperature": 0.4,
        "reflect_games": 1,
        "reflect_states": 1,
        "reflection_insights": 1,
        "transcript_chars": 2000,
        "insight_chars": 240,
        "context_insights": 2,
        "merge_batch": 4,
        "bank_size": 16,
        "prompt_growth": 300,
    },
}
