import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

from fastw2v import (
    Corpus,
    Doc2Vec,
    KeyedVectors,
    TaggedCorpus,
    TaggedDocument,
    TaggedLineDocument,
)
from fastw2v.cli import main
from fastw2v.sklearn import DocumentVectorizer

SMALL = {"vector_size": 16, "min_count": 1, "sample": 0, "workers": 1}
MODES = {
    "dbow": {"dm": 0},
    "dbow-hs": {"dm": 0, "hs": 1, "negative": 0},
    "dbow-words": {"dm": 0, "dbow_words": 1},
    "dm": {},
    "dm-hs": {"hs": 1, "negative": 0},
    "dm-sum": {"dm_mean": 0},
    "dm-concat": {"dm_concat": 1},
}


@pytest.fixture(scope="module")
def texts(topic_walks):
    return [[f"w{word}" for word in walk] for walk in topic_walks[:600].tolist()]


@pytest.fixture(scope="module")
def topics(topic_walks):
    return np.array([np.bincount(walk // 20).argmax() for walk in topic_walks[:600]])


def tag_documents(texts, tag_lists):
    return list(map(TaggedDocument, texts, tag_lists))


def find_nearest_rows(table, vectors, rank=0):
    return [table.get_index(row[rank][0]) for row in table.most_similar_batch(vectors, topn=2)]


@pytest.mark.parametrize("mode", MODES)
def test_trained_and_inferred_vectors_have_their_topic(texts, topics, mode):
    # A wider context would reveal the topic, and leave DM's tags nothing to learn.
    model = Doc2Vec(texts[:500], window=1, epochs=30, **SMALL | MODES[mode])
    assert model.loss_history[-1] < model.loss_history[0]
    assert np.mean(topics[find_nearest_rows(model.dv, model.dv.vectors, 1)] == topics[:500]) > 0.8
    inferred = model.infer_vectors(texts[500:])
    assert np.mean(topics[find_nearest_rows(model.dv, inferred)] == topics[500:]) > 0.8


@pytest.mark.parametrize("mode", ["dbow", "dm"])
def test_label_tags_of_sorted_corpus_on_many_workers(topic_walks, small_tasks, mode):
    labels = np.array([np.bincount(walk // 20).argmax() for walk in topic_walks])
    order = labels.argsort()
    documents = TaggedCorpus(topic_walks[order], labels[order])
    model = Doc2Vec(documents, **SMALL | MODES[mode] | {"workers": 16})
    assert model.dv.index_to_key == list(range(10))
    inferred = model.infer_vectors(topic_walks[:200], epochs=30)
    assert np.mean(find_nearest_rows(model.dv, inferred) == labels[:200]) > 0.9


@pytest.mark.parametrize("mode", MODES)
def test_batch_inference_equals_single_calls_and_changes_nothing(texts, monkeypatch, mode):
    monkeypatch.setattr("fastw2v.backends.cpu.inference._TASK_WORK", 2**18)
    model = Doc2Vec(texts, epochs=2, **SMALL | MODES[mode] | {"sample": 1e-2, "workers": 3})
    state = pickle.dumps(model)
    documents = [
        [],
        *texts[:20],
        ["unknown"],
        ["w1"],
        [word for words in texts[:60] for word in words],
        [],
    ]
    vectors = model.infer_vectors(documents)
    np.testing.assert_array_equal(vectors, [model.infer_vector(words) for words in documents])
    np.testing.assert_array_equal(model.infer_vectors(Corpus(documents[::-1])), vectors[::-1])
    assert vectors.any(axis=1).tolist() == [False, *[True] * 20, False, True, True, False]
    assert pickle.dumps(model) == state


def test_inference_is_equal_in_another_process(texts, tmp_path):
    model = Doc2Vec(texts, **SMALL)
    model.save(tmp_path / "model")
    program = """
from fastw2v import Doc2Vec
print(Doc2Vec.load("model", "r").infer_vector(["w1", "w2"]).tolist())
"""
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment)
    assert json.loads(output) == model.infer_vector(["w1", "w2"]).tolist()


def test_tags_of_every_kind_cost_one_row_each(texts):
    tag_lists = [["b", 10**9], [3], ["a", "b"], [np.int64(-1), 3], ("a",)]
    model = Doc2Vec(iter(tag_documents(texts, tag_lists)), **SMALL)
    assert model.dv.index_to_key == [-1, 3, 10**9, "b", "a"]
    assert model.dv.vectors.shape == (5, 16)
    np.testing.assert_array_equal(model[["a", 3, texts[0][0]]][:2], model.dv[["a", 3]])
    np.testing.assert_array_equal(model[texts[0][0]], model.wv[texts[0][0]])


def test_every_input_form_gives_the_same_model(texts, tmp_path):
    path = tmp_path / "lines.txt"
    texts = [*texts[:50], [], ["w1"]]
    path.write_text("".join(" ".join(words) + "\n" for words in texts))
    expected = Doc2Vec(tag_documents(texts, [[row] for row in range(52)]), **SMALL).dv
    assert list(TaggedLineDocument(path))[51] == TaggedDocument(["w1"], [51])
    for source in texts, Corpus(path), TaggedLineDocument(path), TaggedCorpus(path, range(52)):
        np.testing.assert_array_equal(Doc2Vec(source, **SMALL).dv.vectors, expected.vectors)
    np.testing.assert_array_equal(Doc2Vec(corpus_file=path, **SMALL).dv.vectors, expected.vectors)


def test_words_after_ten_thousand_tokens_are_trained(texts, topics):
    tails = [texts[np.flatnonzero(topics == topic)[0]] * 50 for topic in (0, 1)]
    documents = [*texts, *(["filler"] * 12_000 + tail for tail in tails)]
    dv = Doc2Vec(documents, dm=0, **SMALL | {"sample": 1e-3}).dv
    centroids = [dv.vectors[:600][topics == topic].mean(axis=0) for topic in (0, 1)]
    assert dv.cosine_similarities(centroids[0] - centroids[1], [dv[600] - dv[601]])[0] > 0.3


@pytest.mark.parametrize("has_tags", [True, False])
def test_added_documents_leave_old_vectors_unchanged(texts, topics, tmp_path, has_tags):
    documents = tag_documents(texts, [[f"d{row}"] for row in range(600)]) if has_tags else texts
    Doc2Vec(documents[:300], dm=0, epochs=30, **SMALL).save(tmp_path / "model")
    model = Doc2Vec.load(tmp_path / "model")
    old_vectors = model.dv.vectors.copy()
    model.build_vocab(documents[300:], update=True)
    model.train(documents[300:])
    np.testing.assert_array_equal(model.dv.vectors[:300], old_vectors)
    nearest = find_nearest_rows(
        KeyedVectors.from_arrays(range(300), old_vectors), model.dv.vectors[300:]
    )
    assert np.mean(topics[nearest] == topics[300:]) > 0.8
    new_vectors = model.dv.vectors[300:].copy()
    model.train(documents[:300], epochs=1)
    np.testing.assert_array_equal(model.dv.vectors[300:], new_vectors)


def test_train_adds_new_tags_but_rejects_unknown_numbered_documents(texts):
    model = Doc2Vec(texts[:20], **SMALL)
    model.train([TaggedDocument(texts[0], ["new"])])
    assert model.dv.index_to_key == [*range(20), "new"]
    with pytest.raises(ValueError, match=r"build_vocab\(documents, update=True\)"):
        model.train(texts[20:25])
    with pytest.raises(ValueError, match="20 documents have no tags"):
        Doc2Vec(texts[:20], **SMALL).train(texts[20:40])


def test_short_document_is_inferred_despite_subsampling(texts):
    model = Doc2Vec(texts, epochs=1, **SMALL | {"sample": 1e-7})
    assert model.infer_vectors([[word] for word in texts[0]]).any(axis=1).all()


@pytest.mark.parametrize("ids", [[7, 10**9], [7.0, 8.0], ["a b", "c"], [[1, 2], [2]]])
def test_tag_columns_keep_their_types(tmp_path, ids):
    pytest.importorskip("pyarrow")
    table = pytest.importorskip("pandas").DataFrame({"text": ["a b", "c d"], "id": ids})
    table.to_parquet(tmp_path / "table.parquet")
    table.to_json(tmp_path / "table.jsonl", orient="records", lines=True)
    for source in table, tmp_path / "table.parquet", tmp_path / "table.jsonl":
        tags = list(TaggedCorpus(source, column="text", tag_column="id").tags)
        assert tags == [cell if isinstance(cell, list) else [cell] for cell in ids]


def test_pretrained_words_and_locked_tags_are_unchanged(texts):
    model = Doc2Vec(**SMALL)
    model.build_vocab(texts)
    model.start_from({"w1": np.ones(16)}, freeze=True)
    model.dv.vectors_lockf = (np.arange(600) > 0).astype(np.float32)
    initial = model.dv.vectors.copy()
    model.train()
    assert model.wv["w1"].tolist() == [1] * 16
    assert (model.dv.vectors != initial).any(axis=1).tolist() == [False] + [True] * 599


def test_word2vec_format_has_words_and_prefixed_tags(texts, tmp_path):
    model = Doc2Vec(texts[:3], **SMALL)
    model.save_word2vec_format(tmp_path / "both.txt", doctag_vec=True)
    loaded = KeyedVectors.load_word2vec_format(tmp_path / "both.txt")
    assert loaded.index_to_key == [*model.wv.index_to_key, "*dt_0", "*dt_1", "*dt_2"]
    np.testing.assert_array_equal(loaded["*dt_2"], model.dv[2])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Doc2Vec([TaggedDocument("a b", [0])]), TypeError, r"pass text\.split\(\)"),
        (lambda: Doc2Vec([TaggedDocument(["a"], "d1")]), TypeError, r"\(words, \['d1'\]\)"),
        (lambda: Doc2Vec([TaggedDocument(["a"], 7)]), TypeError, r"\(words, \[7\]\)"),
        (lambda: Doc2Vec([TaggedDocument(["a"], [0]), ["b"]]), TypeError, "document 1 must be"),
        (lambda: Doc2Vec([TaggedDocument(np.nan, [0])]), TypeError, "words of document 0 must"),
        (lambda: TaggedCorpus(Corpus([["A"]]), [0], lowercase=True), TypeError, "lowercase="),
        (lambda: TaggedCorpus([["a"]], [b"x"]), TypeError, "not the bytes"),
        (lambda: Doc2Vec(["a b"]), TypeError, "list of tokens"),
        (lambda: Doc2Vec([["a"]], **SMALL).infer_vector("a b"), TypeError, r"text\.split"),
        (lambda: Doc2Vec([["a"]], **SMALL).infer_vectors(["a", "b"]), TypeError, "list of tokens"),
        (lambda: Doc2Vec().infer_vector(["a"]), RuntimeError, "no vocabulary"),
        (lambda: Doc2Vec(sg=1), TypeError, "dm="),
        (lambda: Doc2Vec(dm_concat=1, window=10**6), ValueError, "must be at most"),
        (lambda: TaggedCorpus([["a"], ["b"]], ["x"]), ValueError, "tags for 1 documents"),
        (lambda: TaggedCorpus([["a"], ["b"]], ["x", []]), ValueError, "document 1 has no tag"),
        (
            lambda: Doc2Vec([TaggedDocument(["a"], [0, 1])], dm_concat=1, **SMALL),
            ValueError,
            "document 0 has 2 tags",
        ),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_commands_train_infer_and_query_documents(texts, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"paper {row},{' '.join(words).upper()}\n" for row, words in enumerate(texts[:99])]
    (tmp_path / "papers.csv").write_text("".join(["id,text\n", *rows]))
    table = "papers.csv --column text --tag-column id"
    flags = "--model doc2vec --dbow --lowercase --size 16 --min-count 1 --sample 0 --workers 1"
    assert main(f"train {table} {flags} -o model.fw2v".split()) == 0
    documents = TaggedCorpus("papers.csv", tag_column="id", column="text", lowercase=True)
    expected = Doc2Vec(documents, dm=0, **SMALL)
    np.testing.assert_array_equal(Doc2Vec.load("model.fw2v").dv["paper 7"], expected.dv["paper 7"])
    assert main(f"infer model.fw2v {table} -o inferred.fw2v".split()) == 0
    inferred = KeyedVectors.load("inferred.fw2v")
    np.testing.assert_array_equal(inferred["paper 7"], expected.infer_vector(texts[7]))
    assert main(["similar", "model.fw2v", "--documents", "paper 7"]) == 0
    assert expected.dv.most_similar("paper 7")[0][0] in capsys.readouterr().out
    assert main(["similar", "inferred.fw2v", "--documents", "paper 7"]) == 1
    assert "not a doc2vec model" in capsys.readouterr().err
    assert main(f"train {table} {flags} --split sentences -o other.fw2v".split()) == 1
    assert "omit --split" in capsys.readouterr().err


def test_transformer_infers_vectors(texts, topics):
    vectorizer = DocumentVectorizer(model="doc2vec", vector_size=16, model_params={"sample": 0})
    vectors = vectorizer.fit_transform(texts)
    table = KeyedVectors.from_arrays(range(600), vectors)
    assert np.mean(topics[find_nearest_rows(table, vectors, 1)] == topics) > 0.8
    restored = pickle.loads(pickle.dumps(vectorizer))
    np.testing.assert_array_equal(restored.transform([" ".join(texts[3])])[0], vectors[3])


def test_wrong_tag_count_leaves_trained_model_unchanged(texts):
    model = Doc2Vec(texts[:20], dm_concat=1, **SMALL)
    before = pickle.dumps(model)
    for update in False, True:
        with pytest.raises(ValueError, match="has 2 tags"):
            model.build_vocab([TaggedDocument(["new"], ["a", "b"])], update=update)
        assert pickle.dumps(model) == before


def test_concatenation_resets_from_model_without_null_word(texts):
    model = Doc2Vec(dm_concat=1, **SMALL)
    model.reset_from(Doc2Vec(texts[:20], **SMALL))
    model.train(texts[:20])
    expected = Doc2Vec(texts[:20], dm_concat=1, **SMALL)
    np.testing.assert_array_equal(model.dv.vectors, expected.dv.vectors)


def test_word_prediction_rejects_concatenation(texts):
    model = Doc2Vec(texts[:20], dm_concat=1, hs=1, **SMALL)
    for call in lambda: model.score(texts[:1]), lambda: model.predict_output_word(texts[0]):
        with pytest.raises(RuntimeError, match="dm_concat=0"):
            call()


def test_membership_covers_words_and_tags():
    model = Doc2Vec([TaggedDocument(["a", "b"], ["tag", 7])], **SMALL)
    assert [key in model for key in ("a", "tag", 7, "c", 1)] == [True, True, True, False, False]


def test_commands_report_untrained_words_and_other_models(texts, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text("w1 w2\n")
    model = Doc2Vec(texts[:20], dm=0, **SMALL)
    model.save("model.fw2v")
    model.wv.save("words.fw2v")
    assert main(["convert", "model.fw2v", "-o", "words.txt"]) == 0
    assert "word vectors are untrained" in capsys.readouterr().err
    assert main(["convert", "model.fw2v", "--documents", "-o", "documents.txt"]) == 0
    assert "untrained" not in capsys.readouterr().err
    assert main(["infer", "words.fw2v", "text.txt", "-o", "out.txt"]) == 1
    assert "not a doc2vec model" in capsys.readouterr().err
    flags = "--model doc2vec --dbow --pretrained words.txt -o out.txt"
    assert main(["train", "text.txt", *flags.split()]) == 1
    assert "add --dbow-words" in capsys.readouterr().err


def test_line_document_subclass_supplies_its_own_tags(tmp_path):
    class NamedLines(TaggedLineDocument):
        def __iter__(self):
            for words, tags in super().__iter__():
                yield TaggedDocument(words, [f"line {tags[0]}"])

    (tmp_path / "text.txt").write_text("a b\nb c\n")
    model = Doc2Vec(NamedLines(tmp_path / "text.txt"), **SMALL)
    assert model.dv.index_to_key == ["line 0", "line 1"]


def test_hierarchical_vectors_do_not_encode_document_position():
    # Each document has its own words, so the halves differ only in position.
    texts = [[f"w{row}_{column}" for column in range(8)] for row in range(400)]
    vectors = Doc2Vec(texts, **MODES["dbow-hs"], **SMALL, epochs=20).dv.vectors
    is_first_half = np.arange(len(texts)) < 200
    direction = vectors[:200:2].mean(axis=0) - vectors[200::2].mean(axis=0)
    scores = (vectors - vectors.mean(axis=0)) @ direction
    assert np.mean((scores[1::2] > 0) == is_first_half[1::2]) < 0.65
