"""estimate-lm, against figures worked by hand and the laws of probability."""

import math
import random

import pytest


def estimate(chainlat, text, *options):
    """Each n-gram's log-probability and back-off weight."""
    lines = chainlat("estimate-lm", *options, "-", "-", stdin=text.encode()).text.splitlines()
    rows = [line.split("\t") for line in lines if "\t" in line]
    announced = sum(int(line.split("=")[1]) for line in lines if line.startswith("ngram "))
    assert (announced, lines[-1]) == (len(rows), "\\end\\")
    return {tuple(r[1].split()): (float(r[0]), float(r[2]) if r[2:] else 0.0) for r in rows}


def probability(model, history, word):
    if (*history, word) in model:
        return 10 ** model[(*history, word)][0]
    return 10 ** model.get(history, (0, 0))[1] * probability(model, history[1:], word)


def test_any_white_space_parts_words(chainlat):
    assert estimate(chainlat, "u a\u00a0b\u3000 c\u2009\n") == estimate(chainlat, "u a b c\n")


def test_a_small_bigram_is_as_worked_by_hand(chainlat):
    """Too few counts for the formula, so half of each count up to 3 is freed."""
    model = estimate(chainlat, "u1 a b\nu2 a\n", "--order=2")
    # a and b each follow one word, and </s> two: half of that, and half spread over the three.
    unigrams = {"a": 1 / 8 + 1 / 6, "b": 1 / 8 + 1 / 6, "</s>": 2 / 8 + 1 / 6}
    assert {word: probability(model, (), word) for word in unigrams} == pytest.approx(unigrams)
    assert probability(model, ("<s>",), "a") == pytest.approx(1 / 2 + unigrams["a"] / 2)
    assert probability(model, ("a",), "b") == pytest.approx(1 / 4 + unigrams["b"] / 2)
    assert probability(model, ("b",), "a") == pytest.approx(unigrams["a"] / 2)


def sentences(count, seed):
    """From a chain in which each word prefers a few successors."""
    generator, lines = random.Random(seed), []
    for _ in range(count):
        words = [generator.randrange(40)]
        while generator.random() < 0.8:
            words.append((7 * words[-1] + int(generator.paretovariate(1))) % 40)
        lines.append([f"w{word}" for word in words])
    return lines


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_every_history_has_a_distribution(chainlat, order):
    text = "".join(" ".join(words) + "\n" for words in sentences(150, 0))
    model = estimate(chainlat, text, f"--order={order}", "--keyed=false")
    words = [ngram[0] for ngram in model if len(ngram) == 1 and ngram != ("<s>",)]
    for history in [(), *(ngram for ngram in model if len(ngram) < order)]:
        assert sum(probability(model, history, w) for w in words) == pytest.approx(1, abs=1e-5)


def test_a_bigram_predicts_new_text_better_than_a_unigram(chainlat):
    text = "".join(" ".join(words) + "\n" for words in sentences(400, 0))
    pairs = [p for s in sentences(100, 1) for p in zip(["<s>", *s], [*s, "</s>"], strict=True)]

    def perplexity(order):
        model = estimate(chainlat, text, f"--order={order}", "--keyed=false")
        return math.exp(-sum(math.log(probability(model, (h,), w)) for h, w in pairs) / len(pairs))

    assert perplexity(2) < perplexity(1) / 2


def test_sentence_marks_in_the_text_change_nothing(chainlat):
    assert estimate(chainlat, "u <s> a b </s>\nv\n") == estimate(chainlat, "u a b\nv\n")


def test_a_text_of_keys_alone_is_refused(chainlat):
    assert "has no words" in chainlat("estimate-lm", "-", "-", stdin=b"one\ntwo\n", status=1).log
