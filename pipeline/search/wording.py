"""Whether a sentence still means what its writer meant, once a model has dropped the words that it lacks."""

import re
from collections.abc import Collection, Sequence
from itertools import dropwhile, takewhile

from ..errors import UserError
from ..text.tokens import tokenize

MAX_WORDS = 200
_NEGATIONS = """no not n't never without nobody nothing none neither nor nowhere cannot
    isnt arent wasnt werent hasnt havent hadnt doesnt dont didnt cant couldnt wont wouldnt
    nicht kein keine keinen ohne niet geen zonder pas sans não nunca nadie senza
    не нет без नहीं बिना 不 没 沒 無 无"""
_AUXILIARIES = "is are was were be been being has have had does do did can will 's 're"
_SMALL = """a an the this that these those some any one two another other my his her its their our your there
    here it he she they we i you who which when where while as and or but then of in on at to from with by for
    into onto out up down over under near behind"""
_OF_TIME = "before after then until first last again backward backwards toward towards left right"
NEGATIONS, AUXILIARIES, SMALL, OF_TIME = (
    frozenset(words.split()) for words in (_NEGATIONS, _AUXILIARIES, _SMALL, _OF_TIME)
)
_QUOTED = re.compile(r'["“][^"”]*["”]')


def _telling(word: str) -> bool:
    return word not in SMALL and word not in AUXILIARIES and word not in NEGATIONS


def _subject(words: Sequence[str]) -> str | None:
    """Guess an English sentence's subject: the last of its first telling words that comes before a verb."""
    rest = list(dropwhile(lambda word: not _telling(word), words))
    if not rest or not all(word.isascii() for word in words):
        return None
    run = list(takewhile(_telling, rest))
    if AUXILIARIES.intersection(rest[len(run) : len(run) + 1]):
        return run[-1]
    return [run[0], *takewhile(lambda word: not word.endswith(("s", "ed", "ing")), run[1:])][-1]


def check_length(sentence: str) -> None:
    words = tokenize(sentence)
    if len(words) > MAX_WORDS:
        raise UserError(f"The sentence has over {MAX_WORDS} words. Describe one moment.")
    if not words:
        raise UserError(f"The model knows no word of the sentence {sentence!r}. Describe a moment in words.")


def check_meaning(sentence: str, ignored: Collection[str], negations: Collection[str]) -> None:
    """Refuse a sentence that has lost a negation, its subject or most of its words.

    `negations` are those that the model has learnt. Words in quotes, as on a sign, negate nothing.
    """
    words = tokenize(sentence)
    if all(word in ignored for word in words):
        raise UserError(f"The model knows no word of the sentence {sentence!r}. Put it in other words.")
    for word in tokenize(_QUOTED.sub(" ", sentence)):
        if word in NEGATIONS and (word in ignored or word not in negations):
            raise UserError(
                f"The model cannot read the negation {word!r}, and would find the opposite of {sentence!r}. "
                "Describe what is visible, not what is absent."
            )
    if (subject := _subject(words)) in ignored:
        raise UserError(
            f"The model does not know {subject!r}, which is what {sentence!r} is about. Use another word."
        )
    telling = list(filter(_telling, words))
    if 2 * len(lost := [word for word in telling if word in ignored]) > len(telling):
        raise UserError(
            f"The model would ignore most of the sentence ({', '.join(dict.fromkeys(lost))}). "
            "Put it in fewer or other words."
        )


def blind_to(sentence: str) -> str | None:
    """Say which words a model that sees single frames will make little of."""
    if not (words := [word for word in dict.fromkeys(tokenize(sentence)) if word in OF_TIME]):
        return None
    return (
        f"The encoder sees single frames, and cannot be trusted on order or direction ({', '.join(words)})."
    )
