"""gensim 3's names, gensim's private methods, and the names that a changed import needs."""

import pytest

import fastw2v
from fastw2v import Doc2Vec, FastText, Phrases, Word2Vec

SENTENCES = [["a", "b", "c"]] * 9


@pytest.mark.parametrize("model_class", [Word2Vec, FastText, Doc2Vec])
def test_gensim_3_names_report_their_replacements(model_class):
    with pytest.raises(TypeError, match="got gensim 3's size=, iter=; use vector_size=, epochs="):
        model_class(SENTENCES, size=8, iter=1)
    model = model_class(SENTENCES, sample=0)
    with pytest.raises(TypeError, match="use corpus_iterable="):
        model.train(sentences=SENTENCES)
    with pytest.raises(AttributeError, match=r"'vocab' was removed.*use key_to_index"):
        _ = model.wv.vocab
    with pytest.raises(AttributeError, match=r"use model\.wv\.most_similar"):
        model.most_similar("a")
    model.iter = 3  # The name stays free for user attributes.
    assert model.iter == 3


def test_indexing_a_model_and_common_terms_report_their_replacements():
    with pytest.raises(TypeError, match=r"use model\.wv\[key\]"):
        Word2Vec()["a"]
    with pytest.raises(TypeError, match="use connector_words="):
        Phrases(common_terms=["of"])


def test_moved_functions_report_their_replacements():
    with pytest.raises(AttributeError, match=r"use KeyedVectors\.load_word2vec_format"):
        Word2Vec.load_word2vec_format("vectors.txt")
    with pytest.raises(TypeError, match="use find_phrases"):
        Phrases(SENTENCES).export_phrases(SENTENCES)


def test_subclass_may_define_gensim_3_arguments():
    class Subclass(Word2Vec):
        def __init__(self, size):
            super().__init__(vector_size=size)

    assert Subclass(size=8).vector_size == 8


@pytest.mark.parametrize("model_class", [Word2Vec, FastText, Doc2Vec])
def test_override_of_private_training_method_raises(model_class):
    subclass = type("Walker", (model_class,), {"_do_train_job": lambda *_: None})
    with pytest.raises(NotImplementedError, match="Walker overrides gensim's _do_train_job"):
        subclass(SENTENCES)
    model = model_class(SENTENCES, sample=0)
    model._get_next_alpha = lambda *_: 0.1
    with pytest.raises(NotImplementedError, match="_get_next_alpha"):
        model.train(SENTENCES)


def test_warning_of_train_names_the_caller():
    model = Word2Vec(SENTENCES, sample=0)
    with pytest.warns(UserWarning, match="below min_alpha") as record:
        model.train(SENTENCES, start_alpha=1e-5)
    assert record[0].filename == __file__


def test_dbow_accepts_window_0():
    assert Doc2Vec(SENTENCES, dm=0, window=0, sample=0).loss_history
    with pytest.raises(ValueError, match="window must be at least 1"):
        Doc2Vec(window=0)


def test_helpers_come_from_the_package():
    phrases = fastw2v.Phraser(Phrases([fastw2v.simple_preprocess("New York!")] * 9, threshold=0.1))
    assert phrases[["new", "york"]] == ["new_york"]
    assert fastw2v.CallbackAny2Vec is fastw2v.Callback


@pytest.mark.parametrize("name", ["vocab", "index2word", "index2entity"])
def test_assigning_gensim_3_keys_raises(name):
    vectors = fastw2v.KeyedVectors(2)
    with pytest.raises(AttributeError, match=f"'{name}' was removed"):
        setattr(vectors, name, ["a"])
    vars(vectors)[name] = "stored"
    assert getattr(vectors, name) == "stored"
