"""The names in each supplied module, other than those that the patch replaces in gensim itself."""

import types
from typing import Any, NamedTuple

import numpy as np

import fastw2v
from fastw2v.compat import stand_ins
from fastw2v.compat.pickles.unpickler import KIND_BY_CLASS
from fastw2v.compat.supplied import helpers
from fastw2v.text.filters import porter, preprocessing, tokens
from fastw2v.text.phrases import scorers
from fastw2v.vectors import matutils
from fastw2v.vectors.glove2word2vec import glove2word2vec

GENSIM_VERSION = "4.4.0"

# gensim's other names, which raise ImportError as attributes too. Any other attribute raises
# AttributeError, since tools such as pickle probe every module.
_UNSUPPLIED_NAMES = """
    corpora interfaces similarities topic_coherence
    AuthorTopicModel BackMappingTranslationMatrix CoherenceModel EnsembleLda HdpModel LdaModel
    LdaMulticore LdaSeqModel LogEntropyModel LsiModel Nmf NormModel RpModel TfidfModel
    TranslationMatrix AtireBM25Model LuceneBM25Model OkapiBM25Model VocabTransform
    atmodel bm25model coherencemodel ensemblelda hdpmodel ldamodel ldamulticore ldaseqmodel
    logentropy_model lsimodel nmf normmodel poincare rpmodel tfidfmodel translation_matrix
    SaveLoad ClippedCorpus RepeatCorpus RepeatCorpusNTimes SlicedCorpus BrownCorpus
    TaggedBrownCorpus Dense2Corpus Scipy2Corpus Sparse2Corpus corpus2csc jensen_shannon
    kullback_leibler hellinger jaccard CoherenceMetric ConvergenceMetric DiffMetric
    PerplexityMetric common_corpus common_dictionary
"""
UNSUPPLIED_NAMES = frozenset(_UNSUPPLIED_NAMES.split())


class Doctag(NamedTuple):
    """A tag of gensim 3's document vectors, as its pickles store it."""

    offset: int
    word_count: int
    doc_count: int


def _select_names(source: object, names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names.split()}


def _select_definitions(module: types.ModuleType) -> dict[str, Any]:
    """Returns a module's public constants, and the functions and classes that it defines."""
    return {
        name: value
        for name, value in vars(module).items()
        if name.isupper() or getattr(value, "__module__", None) == module.__name__
        if not name.startswith("_")
    }


def _load_download(name: str, return_path: bool = False) -> Any:
    """Returns published word vectors by gensim's name for them, from the Hugging Face Hub."""
    from fastw2v.vectors.hub.loading import load_gensim_download  # Its imports are slow.

    return load_gensim_download(name, return_path, stand_ins.KeyedVectors)


def create_contents() -> dict[str, dict[str, Any]]:
    """Returns each module's attributes by name. A package precedes its modules."""
    filters = _select_definitions(preprocessing) | {"stem": preprocessing.stem_text}
    stemmer = {"PorterStemmer": porter.PorterStemmer}
    # Scripts require FAST_VERSION >= 0, which means that training is compiled.
    training = {"FAST_VERSION": 1, "MAX_WORDS_IN_BATCH": 10000, "REAL": np.float32}
    contents: dict[str, dict[str, Any]] = {
        "gensim": {"__version__": GENSIM_VERSION},
        "gensim.utils": {
            **_select_definitions(tokens),
            **_select_names(helpers, "keep_vocab_item chunkize_serial decode_htmlentities"),
            **_select_names(helpers, "effective_n_jobs call_on_class_only"),
            "any2unicode": tokens.to_unicode,
            "any2utf8": tokens.to_utf8,
            "grouper": helpers.chunkize_serial,
            "open": helpers.open_file,
        },
        "gensim.downloader": {"load": _load_download},
        "gensim.matutils": _select_definitions(matutils) | {"dense2vec": matutils.full2sparse},
        "gensim.parsing": filters | stemmer,
        "gensim.parsing.preprocessing": filters,
        "gensim.parsing.porter": stemmer,
        "gensim.models": {"FAST_VERSION": 1},
        "gensim.models.callbacks": {"CallbackAny2Vec": fastw2v.Callback},
        "gensim.models.keyedvectors": {"REAL": np.float32},
        "gensim.models.word2vec": training
        | _select_names(fastw2v, "LineSentence PathLineSentences Text8Corpus"),
        "gensim.models.fasttext": training | _select_names(fastw2v, "ft_ngram_hashes"),
        "gensim.models.doc2vec": training
        | _select_names(fastw2v, "TaggedDocument TaggedLineDocument")
        | {"Doctag": Doctag},
        "gensim.models.phrases": _select_definitions(scorers)
        | _select_names(fastw2v, "ENGLISH_CONNECTOR_WORDS"),
        "gensim.scripts": {},
        "gensim.scripts.glove2word2vec": {"glove2word2vec": glove2word2vec},
        "gensim.test": {},
        "gensim.test.utils": {
            **_select_names(helpers, "get_tmpfile temporary_file"),
            "common_texts": helpers.COMMON_TEXTS,
            "datapath": helpers.get_data_path,
        },
    }
    for qualified_name, kind in KIND_BY_CLASS.items():  # For `pickle.load` of gensim 3's models.
        module_name, _, name = qualified_name.rpartition(".")
        if kind in ("Vocab", "Trainables"):
            namespace = {"__module__": module_name}
            contents[module_name][name] = type(name, (types.SimpleNamespace,), namespace)
    return contents
