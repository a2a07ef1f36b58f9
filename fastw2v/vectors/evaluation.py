"""Scores vectors on analogy questions and on word pairs with human ratings."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastw2v._runtime.validation import validate_choice
from fastw2v.io.files import Path
from fastw2v.io.ratings import read_ratings, report_malformed_lines
from fastw2v.io.tables import split_row
from fastw2v.io.word_lists import read_numbered_lines
from fastw2v.vectors.queries import SIMILARITY_METHODS
from fastw2v.vectors.search import find_nearest, normalize_rows
from fastw2v.vectors.table import VectorTable, get_filled_rows

type Question = tuple[str, ...]

_ANSWER_COUNT = 5
_QUESTION_BLOCK_LENGTH = 8192


class PairScores(NamedTuple):
    """Each correlation is SciPy's (statistic, p-value). `oov_ratio` is a percentage."""

    pearson: Any
    spearman: Any
    oov_ratio: float


def evaluate_word_analogies(
    self: VectorTable,
    analogies: Path,
    restrict_vocab: int | None = 300000,
    case_insensitive: bool = True,
    dummy4unknown: bool = False,
    similarity_function: str = "most_similar",
    *,
    encoding: str = "utf-8",
    errors: str = "strict",
) -> tuple[float, list[dict[str, Any]]]:
    """Answers lines of "a b c d", which ask for d in a : b :: c : ?, under ": section" lines.

    Args:
        analogies: The file of questions.
        restrict_vocab: Uses only this many first keys, in questions and as answers.
        case_insensitive: Lets the first of the keys that differ only in case represent them all.
        dummy4unknown: Counts a question with an unknown word as incorrect instead of skipping it.
        similarity_function: "most_similar", "most_similar_cosmul" or "most_similar_euclidean".
        encoding, errors: How to decode the file.

    Returns:
        The accuracy, and for each section and then for the total, a dict of its name ("section")
        and its "correct", "incorrect" and "unknown" questions.
    """
    validate_choice("similarity_function", similarity_function, tuple(SIMILARITY_METHODS.values()))
    fold_case = _fold_case if case_insensitive else str
    word_rows = _index_words(self, restrict_vocab, fold_case)
    sections = _read_sections(analogies, fold_case, encoding, errors)
    all_questions = [question for _, questions in sections for question in questions]
    covered = [question for question in all_questions if all(map(word_rows.__contains__, question))]
    rows = [[word_rows[word] for word in question[:3]] for question in covered]
    candidates = _find_candidates(self, rows, restrict_vocab, similarity_function)
    answers = {
        question: next((word for word in map(fold_case, keys) if word not in question[:3]), None)
        for question, keys in zip(covered, candidates, strict=True)
    }
    results: list[dict[str, Any]] = []
    for name, questions in [*sections, ("Total accuracy", all_questions)]:
        scored = [question for question in questions if dummy4unknown or question in answers]
        results.append(
            {
                "section": name,
                "correct": [item for item in scored if answers.get(item) == item[3]],
                "incorrect": [item for item in scored if answers.get(item) != item[3]],
                "unknown": [item for item in questions if item not in answers],
            }
        )
    return len(results[-1]["correct"]) / max(1, len(scored)), results


def evaluate_word_pairs(
    self: VectorTable,
    pairs: Path,
    delimiter: str | None = None,
    encoding: str = "utf8",
    restrict_vocab: int | None = 300000,
    case_insensitive: bool = True,
    dummy4unknown: bool = False,
    *,
    rating_column: str | int | None = None,
    errors: str = "strict",
) -> PairScores:
    """Correlates cosines with the ratings in a table of word pairs, such as SimLex-999.

    Args:
        pairs: A file with two words and a rating in each row.
        delimiter: The field delimiter. By default it is detected.
        encoding, errors: How to decode the file.
        restrict_vocab, case_insensitive: As for `evaluate_word_analogies`.
        dummy4unknown: Gives a pair with an unknown word cosine 0 instead of skipping it.
        rating_column: The name or zero-based index of the ratings, if several columns could be.

    Returns:
        Pearson's and Spearman's correlations, and the percentage of pairs with an unknown word.
    """
    from scipy import stats

    fold_case = _fold_case if case_insensitive else str
    word_rows = _index_words(self, restrict_vocab, fold_case)
    rated = read_ratings(pairs, delimiter, encoding, rating_column, errors)
    rows = np.array([[word_rows.get(fold_case(word), -1) for word in pair[:2]] for pair in rated])
    is_known = (rows >= 0).all(axis=1)
    if is_known.sum() < 2:
        raise ValueError(
            f"{os.fspath(pairs)}: only {is_known.sum()} of its {len(rated)} pairs have known words"
        )
    first, second = (normalize_rows(self.vectors[column]) for column in rows.T)
    is_scored = is_known | dummy4unknown
    cosines = np.where(is_known, (first * second).sum(axis=1), 0)[is_scored].astype(float)
    ratings = np.array([rating for _, _, rating in rated])[is_scored]
    oov_ratio = 100 * float(1 - is_known.mean())
    return PairScores(
        stats.pearsonr(ratings, cosines), stats.spearmanr(ratings, cosines), oov_ratio
    )


def _fold_case(key: object) -> str:
    return str(key).upper()


def _index_words(
    table: VectorTable, restrict_vocab: int | None, fold_case: Callable[[Any], str]
) -> dict[str, int]:
    """Returns the first row of each folded key."""
    keys = table.index_to_key[: len(get_filled_rows(table, restrict_vocab))]
    return dict(zip(map(fold_case, reversed(keys)), reversed(range(len(keys))), strict=True))


def _read_sections(
    path: Path, fold_case: Callable[[Any], str], encoding: str, errors: str
) -> list[tuple[str, list[Question]]]:
    sections: list[tuple[str, list[Question]]] = []
    problems = []
    for location, line in read_numbered_lines(path, encoding, errors):
        question = tuple(fold_case(line).split())
        if len(question) != 4 or all(word[-1] in ",;" for word in question[:3]):
            question = tuple(filter(None, map(str.strip, split_row(fold_case(line)))))
        if line == ":" or line.startswith((": ", ":\t")):
            sections.append((line.lstrip(": \t").rstrip(",;"), []))
        elif len(question) == 4 and not line.startswith("# "):
            sections = sections or [("questions", [])]
            sections[-1][1].append(question)
        elif question and not line.startswith("#"):
            problems.append(f"{location}: not four words or a ': section' line: {line!r:.80}")
    report_malformed_lines(problems, path, sum(len(questions) for _, questions in sections))
    return sections


def _find_candidates(
    table: VectorTable, rows: list[list[int]], restrict_vocab: int | None, method: str
) -> list[list[Any]]:
    """Returns the best keys for each a : b :: c : ?, other than those three."""
    keys = table.index_to_key
    if method != "most_similar":
        search = getattr(table, method)
        found = [
            search([keys[b], keys[c]], [keys[a]], _ANSWER_COUNT, restrict_vocab) for a, b, c in rows
        ]
        return [[key for key, _ in neighbors] for neighbors in found]
    candidates = []
    for start in range(0, len(rows), _QUESTION_BLOCK_LENGTH):
        block = rows[start : start + _QUESTION_BLOCK_LENGTH]
        first, second, third = (
            normalize_rows(table.vectors[column]) for column in np.array(block).T
        )
        nearest, _ = find_nearest(
            get_filled_rows(table, restrict_vocab), second + third - first, _ANSWER_COUNT + 3
        )
        for question_rows, best_rows in zip(block, nearest.tolist(), strict=True):
            answer_rows = [row for row in best_rows if row >= 0 and row not in question_rows]
            candidates.append([keys[row] for row in answer_rows[:_ANSWER_COUNT]])
    return candidates
