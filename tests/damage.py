"""Seeded damage to a file's text, for fuzzing parsers.

FUZZ_CASES sets how many files each parser gets, and FUZZ_FIRST the first seed.
"""

import os
import re

FIRST = int(os.environ.get("FUZZ_FIRST", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("FUZZ_CASES", "300")))
VALUES = [
    *("", "0", "-1", "0.0001", "1e99", "1e400", "9" * 20, "9" * 5000, "1,5", "1.234", "²", "٣"),
    *("NaN", "null", "true", "[]", "{}", "[[1]]", '{"a": 1}', '""', '"\\ud800"', "é", "*a"),
]
MARKS = [*"\"'#,;|\t\n\r :=-.{}[]&%\\\0\ufeff\u2028", "# ", "\udcff"]
TOKEN = re.compile(r'"[^"\n]*"|[\w.]+|.', re.DOTALL)
JSON_SCALAR = re.compile(r'(?<=":) ?("[^"]*"|[\w.]+)')
JSON_VALUES = [
    *("0", "1", "-1", "7", "0.0001", "1e9", "1e13", "1e99", "1e400", "9" * 20, "NaN", "null"),
    *("true", "[]", "{}", "[[1]]", '{"a": 1}', '""', '"0"', '"-1"', '"1e99"', '"p"', '"\\ud800"'),
]


def damaged(text, dice, values):
    """`values` are tried in place of words, as well as those that suit any format."""
    tokens = TOKEN.findall(text)
    for _ in range(dice.choice([1, 1, 2, 3, 8])):
        at = dice.randrange(len(tokens))
        match dice.randrange(8):
            case 0:
                tokens[at] += dice.choice(MARKS)
            case 1:
                tokens[at : at + dice.choice([1, 5, 500])] = [""]
            case 2:
                tokens[at:at] = tokens[dice.randrange(len(tokens)) :][: dice.randrange(40)]
            case 3:
                tokens[at] = dice.choice(tokens)
            case _:
                words = [i for i, token in enumerate(tokens) if token[-1:].isalnum() or token[1:]]
                tokens[dice.choice(words or [at])] = dice.choice([*VALUES, *values])
    return "".join(tokens).encode(errors="surrogateescape")


def with_other_values(text, dice):
    """JSON that stays JSON, and so reaches what lies behind the parser."""
    parts = JSON_SCALAR.split(text)
    for _ in range(dice.choice([1, 1, 2, 3])):
        at = dice.randrange(1, len(parts), 2)
        parts[at] = dice.choice(JSON_VALUES if dice.randrange(4) else parts[1::2])
    return "".join(parts).encode()
