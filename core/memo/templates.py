"""MEMO's wording. A run records these, so rewording one breaks no replay."""

TEMPLATES = {
    "prompt": "You are playing a two-player game. Play to win.",
    "insights": "Lessons from earlier games:\n$insights",
    "reply_full": (
        "Follow the game's rules and its format for actions. You may think first: your opponent will not"
        " see it. End your reply with exactly one action."
    ),
    "reply_brief": "Reply with your move only.",
    "talk": 'To speak to your opponent, write a line that starts with "Say:". Put your action on the next.',
    "moves": "Legal moves: $moves",
    "note": "The best move here is $action.",
    "insight_format": (
        "Give at most $count insights that would help a player in later games. Each is one sentence that"
        ' stands alone and says when to do what. Its kind is "rule" (how the game works), "legality" (how to'
        ' avoid illegal moves) or "strategy" (how to win).\n'
        'Reply with JSON: an object whose "insights" is a list of objects with "kind" and "text".'
    ),
    "reflect": "You review a game as one player saw it. That player $result.\n$format",
    "reflect_state": "You study a position that comes up often, and from which games go both ways.\n$format",
    "state": "$view\n\nWhat followed each move from here, as the mean payoff of the player to move:\n$moves",
    "curate": (
        "You keep a bank of insights about a game. Decide on each new insight:\n"
        '- "ADD" if it says something that the bank does not.\n'
        '- "EDIT" if it is similar to an entry: give that entry\'s "id", and a "text" that merges the two.\n'
        '- "REMOVE" if it contradicts an entry: give that entry\'s "id". Both are dropped.\n'
        "Leave out a new insight that adds nothing, and two that contradict each other. Advice for different"
        " situations is neither similar nor contradictory, even in the same words. Name each entry once.\n"
        'Reply with JSON: an object whose "operations" is a list of objects with "new" (the new insight\'s'
        ' label), "op", "id" and "text". Use null for what an operation does not need.'
    ),
    "bank": "Bank:\n$bank\n\nNew insights:\n$new",
    "propose": (
        "You write the instructions for a player of the game $game. The player is told the rules and the format"
        " of moves elsewhere, so do not restate or change them. Use at most $words words.\n"
        'Reply with JSON: an object whose "prompt" holds the instructions.'
    ),
    "guided": "Instructions:\n$prompt\n\nInsights:\n$insights\n\nRewrite the instructions to use the insights.",
    "style": "Instructions:\n$prompt\n\nEdit the instructions so that the player's style is $style.",
    "rewrite": (
        "Instructions:\n$prompt\n\nGames played under them:\n\n$games\n\n"
        "Rewrite the instructions to keep what worked and correct what did not."
    ),
    "crossover": (
        "First instructions:\n$prompt\n\nSecond instructions:\n$other\n\nCombine the strengths of both in one."
    ),
    "styles": (
        "aggressive: take the initiative and keep up the pressure\n"
        "defensive: limit losses and punish overreach\n"
        "analytical: weigh the odds of each option before choosing\n"
        "creative: look for moves that the opponent does not expect\n"
        "strategic: plan several turns ahead\n"
        "adaptive: find the opponent's habits and exploit them\n"
        "balanced: mix attack and defence so as not to be read\n"
        "patient: wait for a clear advantage, then commit\n"
        "opportunistic: take every gain that is offered\n"
        "methodical: check that each move is legal and sound"
    ),
}
