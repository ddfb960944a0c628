"""Synthetic text columns: reviews with one predictive word, job titles, and random tokens."""

import string

import numpy as np

RANK_SALARIES = {"Junior": 0, "Senior": 2, "Chief": 5, "Trainee": -2, "Deputy": 3, "Acting": 1}
ROLE_SALARIES = {"Clerk": 0, "Nurse": 1, "Cook": 2, "Driver": 3, "Pilot": 4, "Judge": 5, "Guard": 6}


def make_tokens(rng, alphabet, length, row_count):
    """Return `row_count` strings of `length` random characters from `alphabet`."""
    return ["".join(characters) for characters in rng.choice(list(alphabet), (row_count, length))]


FILLER_WORDS = make_tokens(np.random.default_rng(0), string.ascii_lowercase, length=6, row_count=400)
# Words that differ in at most two letters, and so have most of their character n-grams in common.
SIMILAR_WORDS = [f"w{chr(97 + index % 26)}{chr(97 + index // 26)}x" for index in range(300)]


def make_reviews(
    rng,
    row_count,
    positive_word="délicieux",
    negative_word="awful",
    filler_words=FILLER_WORDS,
    word_count=14,
    separator=" ",
):
    """Return reviews and their alternating labels: 1 for those with `positive_word`, 0 for `negative_word`."""
    labels = np.arange(row_count) % 2
    words = rng.choice(np.array(filler_words, object), (row_count, word_count))
    word_indices = rng.integers(word_count, size=row_count)
    words[np.arange(row_count), word_indices] = np.where(labels, positive_word, negative_word)
    return [separator.join(row) for row in words], labels


def make_uninformative_reviews(rng, row_count):
    reviews, _ = make_reviews(rng, row_count, positive_word="a", negative_word="a")
    return reviews


def make_job_titles(rng, row_count):
    """Return titles such as "Senior Cook", and salaries that are the sum of the two words' effects plus noise."""
    ranks = rng.choice(list(RANK_SALARIES), row_count)
    roles = rng.choice(list(ROLE_SALARIES), row_count)
    pairs = list(zip(ranks, roles, strict=True))
    titles = np.array([f"{rank} {role}" for rank, role in pairs])
    salaries = np.array([RANK_SALARIES[rank] + ROLE_SALARIES[role] for rank, role in pairs])
    return titles, salaries + rng.normal(0, 0.1, row_count)
