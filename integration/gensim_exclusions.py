"""A pytest plugin that skips gensim's inapplicable tests, with the reason."""

import pytest

from fastw2v.compat import allow_globals

_LOG_WORDING = "checks the wording of a log line"
_UNSPLIT_STRINGS = "unsplit strings are an error here, not a log line"
_LOAD_ON_INSTANCE = "expects load to fail when it is called on an instance"
_CUM_TABLE = "reads cum_table, an undocumented array that fastw2v's sampler lacks"
_PRIVATE_OFFSETS = "calls a private method that divides a file among gensim's threads"
_TWO_LOSSES = "expects hs=1 with negative=5 from a fastText file, which holds only one loss"

# Test class -> test -> reason.
REASONS = {
    "TestWord2VecModel": {
        "test_build_vocab_warning": _UNSPLIT_STRINGS,
        "test_train_hs_and_neg": _LOG_WORDING,
        "test_train_warning": _LOG_WORDING,
        "test_train_with_explicit_param": "expects total_examples and epochs to be required",
        "test_prune_vocab": "expects more words than max_vocab_size, by pruning while reading",
        "test_load_on_class_error": _LOAD_ON_INSTANCE,
        "test_vocab": "reads each word's Huffman code, which only gensim's format stores",
        "test_load_old_model": _CUM_TABLE,
        "test_load_old_model_separates": _CUM_TABLE,
    },
    "TestKeyedVectors": {
        "test_vectors_for_all_without_copy_vecattrs": "expects counts for words without any",
    },
    "TestFastTextModel": {"test_estimate_memory": "expects the byte counts of gensim's layout"},
    "NativeTrainingContinuationTest": {"test_sanity": _CUM_TABLE},
    "SaveFacebookFormatModelTest": {"test_cbow": _TWO_LOSSES, "test_skipgram": _TWO_LOSSES},
    "TestDoc2VecModel": {
        "test_build_vocab_warning": _UNSPLIT_STRINGS,
        "test_load_on_class_error": _LOAD_ON_INSTANCE,
        "test_train_warning": _LOG_WORDING,
        "test_cython_linesentence_readline_after_getting_offsets": _PRIVATE_OFFSETS,
        "test_get_offsets_and_start_doctags": _PRIVATE_OFFSETS,
        "test_mixed_tag_types": "builds an empty vocabulary, which is an error here",
        "test_similarity_unseen_docs": "compares the random initial vectors of an untrained model",
    },
    "TestPhrasesModel": {
        "test_export_phrases": "expects a joined token to be counted again as a pair",
    },
}


def pytest_collection_modifyitems(items):
    # test_fasttext imports this class from test_word2vec, which runs it too.
    items[:] = [item for item in items if not _is_imported_test(item)]
    for item in items:
        if reason := REASONS.get(getattr(item.cls, "__name__", ""), {}).get(item.name):
            item.add_marker(pytest.mark.skip(reason))
        if scorer := getattr(item.module, "dumb_scorer", None):  # Its tests save and load it.
            allow_globals(scorer)


def _is_imported_test(item):
    return item.cls is not None and item.cls.__module__ != item.module.__name__
