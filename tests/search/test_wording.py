import pytest

from hvsarn.pipeline.errors import UserError
from hvsarn.pipeline.search.wording import NEGATIONS, blind_to, check_meaning


@pytest.mark.parametrize(
    ("sentence", "ignored", "message"),
    [
        ("the cat isn't visible", ["n't"], "negation"),
        ("the door didnt open", ["didnt"], "negation"),
        ("a room without a cat", ["without"], "negation"),
        ("猫不在", ["不"], "negation"),
        ("there is a zebra on the left", ["zebra"], "'zebra', which is what"),
        ("a big zebra eats a cake", ["zebra"], "'zebra', which is what"),
        ("big zebras are visible", ["zebras"], "'zebras', which is what"),
        ("the cat chases wild zebras", ["chases", "wild", "zebras"], "most of the sentence"),
    ],
)
def test_a_sentence_that_lost_its_meaning_is_refused(sentence, ignored, message):
    with pytest.raises(UserError, match=message):
        check_meaning(sentence, ignored, NEGATIONS)


@pytest.mark.parametrize(
    ("sentence", "ignored"),
    [
        ("a fluffy cat is visible", ["fluffy"]),
        ("the cat is clearly visible", ["clearly"]),
        ('a sign says "no entry"', []),
    ],
)
def test_a_lesser_loss_is_allowed(sentence, ignored):
    assert check_meaning(sentence, ignored, ()) is None


def test_a_negation_needs_to_have_been_in_the_training_sentences():
    check_meaning("the cat is not visible", [], {"not"})
    with pytest.raises(UserError, match="negation"):
        check_meaning("the cat is not visible", [], {"cat"})


def test_words_of_order_get_a_caveat():
    assert blind_to("a dog runs") is None
    assert "(before)" in blind_to("he sits before he eats")
