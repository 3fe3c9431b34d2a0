"""The kinds of question in `sql-basics`: a query, and six model-written ways to ask for it.

The training tables get the first four wordings and the test tables the last four, so half of the test
questions are worded in a way that training never shows.
"""

KINDS: dict[str, tuple[str, tuple[str, ...]]] = {
    "count": (
        "SELECT COUNT(*) FROM {things};",
        (
            "How many {things} are there?",
            "Count all the {things}.",
            "What is the number of {things}?",
            "How many {things} are in the table?",
            "Give the number of {things} on record.",
            "How many {things} do we have altogether?",
        ),
    ),
    "count-where": (
        "SELECT COUNT(*) FROM {things} WHERE {group} = '{value}';",
        (
            "How many {things} have the {group} '{value}'?",
            "Count the {things} whose {group} is '{value}'.",
            "What is the number of {things} with the {group} '{value}'?",
            "For how many {things} is the {group} '{value}'?",
            "Give the number of {things} whose {group} is '{value}'.",
            "How many {things} are there with '{value}' as their {group}?",
        ),
    ),
    "distinct": (
        "SELECT DISTINCT {group} FROM {things};",
        (
            "List each {group} that the {things} have, without repeats.",
            "What are the different {group} values among the {things}?",
            "Show every {group} found among the {things}, each only once.",
            "List the unique {group} values of the {things}.",
            "Which {group} values occur among the {things}? List each once.",
            "Give the {group} values of the {things}, with duplicates removed.",
        ),
    ),
    "sum": (
        "SELECT SUM({a}) FROM {things};",
        (
            "What is the total {a} of all {things}?",
            "Add up the {a} of all the {things}.",
            "What is the combined {a} of the {things}?",
            "Give the sum of the {a} over all {things}.",
            "What does the {a} of all {things} add up to?",
            "Find the total {a} across the {things}.",
        ),
    ),
    "average": (
        "SELECT AVG({b}) FROM {things};",
        (
            "What is the average {b} of the {things}?",
            "Find the mean {b} of all {things}.",
            "Give the average {b} across all {things}.",
            "On average, what is the {b} of the {things}?",
            "Work out the mean {b} over all the {things}.",
            "Taking all {things} together, what is their average {b}?",
        ),
    ),
    "extreme": (
        "SELECT {label} FROM {things} ORDER BY {b} {direction} LIMIT 1;",
        (
            "What is the {label} of the {thing} with the {highest} {b}?",
            "Which {thing} has the {highest} {b}? Give only the {label}.",
            "Show the {label} of the {thing} whose {b} is the {highest}.",
            "Find the {thing} with the {highest} {b} and return only the {label}.",
            "Give the {label} of the {thing} that has the {highest} {b}.",
            "Of all {things}, which has the {highest} {b}? Return just the {label}.",
        ),
    ),
    "top": (
        "SELECT {label} FROM {things} ORDER BY {a} {direction} LIMIT {n};",
        (
            "Show the {label} of the {n} {things} with the {highest} {a}.",
            "Which {n} {things} have the {highest} {a}? Give only the {label}.",
            "List the {label} of each of the {n} {things} whose {a} is {highest}.",
            "Find the {n} {things} with the {highest} {a} and return only the {label}.",
            "Give the {label} of the {n} {things} that have the {highest} {a}.",
            "Return just the {label} for the {n} {things} with the {highest} {a}.",
        ),
    ),
    "between": (
        "SELECT {label} FROM {things} WHERE {a} BETWEEN {low} AND {high};",
        (
            "Show the {label} of {things} with {a} between {low} and {high}, inclusive.",
            "List the {label} of {things} whose {a} is from {low} to {high}, inclusive.",
            "Give the {label} of {things} with {a} at least {low} and at most {high}.",
            "Return the {label} of each {thing} whose {a} is between {low} and {high}, inclusive.",
            "Find the {label} of {things} with {a} in the range {low} to {high}, inclusive.",
            "For {things} with {a} from {low} to {high} inclusive, show the {label}.",
        ),
    ),
    "starts-with": (
        "SELECT {label} FROM {things} WHERE {label} LIKE '{letter}%';",
        (
            "Show the {label} of {things} whose {label} starts with '{letter}'.",
            "List every {thing} {label} that begins with '{letter}'.",
            "Which {things} have their {label} starting with '{letter}'? Give only the {label}.",
            "Find each {thing} {label} whose first letter is '{letter}'.",
            "Return the {label} of every {thing} whose {label} begins with the letter '{letter}'.",
            "Give each {label} among the {things} that starts with '{letter}'.",
        ),
    ),
    "missing": (
        "SELECT {label} FROM {things} WHERE {optional} IS NULL;",
        (
            "Show the {label} of {things} whose {optional} is missing.",
            "Which {things} have no {optional} recorded? Give only the {label}.",
            "List the {label} of each {thing} with a missing {optional}.",
            "Find the {label} of the {things} that have no {optional}.",
            "Return the {label} of every {thing} for which the {optional} is missing.",
            "For {things} with no {optional} on record, give the {label}.",
        ),
    ),
    "count-per-group": (
        "SELECT {group}, COUNT(*) FROM {things} GROUP BY {group};",
        (
            "Show each {group} and its number of {things}.",
            "How many {things} are there per {group}? Give the {group} and the count.",
            "For each {group}, list the {group} and how many {things} it has.",
            "Count the {things} by {group}. Return the {group} and the count.",
            "List every {group} together with its number of {things}.",
            "Break the {things} down by {group}: give the {group} and the number of {things}.",
        ),
    ),
    "average-per-group": (
        "SELECT {group}, AVG({a}) FROM {things} GROUP BY {group};",
        (
            "Show each {group} and the average {a} of its {things}.",
            "What is the average {a} per {group}? Give the {group} and the average.",
            "For each {group}, list the {group} and the mean {a} of its {things}.",
            "Average the {a} of the {things} by {group}. Return the {group} and the average.",
            "List every {group} together with its average {a}.",
            "Break the {things} down by {group}: give the {group} and the mean {a}.",
        ),
    ),
    "having": (
        "SELECT {group} FROM {things} GROUP BY {group} HAVING COUNT(*) > 2;",
        (
            "List each {group} that has more than 2 {things}. Give only the {group}.",
            "Which {group} values are shared by at least 3 {things}? List each once.",
            "Show only the {group}, once, for each {group} with more than 2 {things}.",
            "Find every {group} with 3 or more {things}. Return just the {group}.",
            "Which {group} values appear in more than 2 {things}? List each once.",
            "Name each {group} that has at least 3 {things}, and nothing else.",
        ),
    ),
    "two-conditions": (
        "SELECT {label} FROM {things} WHERE {group} = '{common}' AND {b} > {floor};",
        (
            "Show the {label} of {things} with the {group} '{common}' and {b} above {floor}.",
            "List the {label} of {things} whose {group} is '{common}' and whose {b} is over {floor}.",
            "Which {things} have the {group} '{common}' and {b} greater than {floor}? Give only the {label}.",
            "Among {things} with the {group} '{common}', find the {label} of those with {b} above {floor}.",
            "Return the {label} of each {thing} whose {b} exceeds {floor} and whose {group} is '{common}'.",
            "For {things} with {b} over {floor} and the {group} '{common}', give the {label}.",
        ),
    ),
    "sorted": (
        "SELECT {label} FROM {things} ORDER BY {b} {direction};",
        (
            "List the {label} of all {things}, from {highest} to {lowest} {b}.",
            "Show only the {label} of every {thing}, sorted by {b}, {highest} first.",
            "Sort the {things} by {b} in {descending} order and give only the {label}.",
            "Give the {label} of each {thing} in {descending} order of {b}.",
            "Rank all {things} from {highest} {b} to {lowest}. Return just the {label}.",
            "Return the {label} of all {things}, ordered by {b} with the {highest} first.",
        ),
    ),
}
