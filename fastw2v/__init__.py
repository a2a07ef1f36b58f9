"""Train and use word vectors."""

from fastw2v._pickle_paths import register_pickled_paths
from fastw2v._runtime.instruction_sets import instruction_set
from fastw2v.analysis.alignment import WordChange, align_vectors, rank_changed_words
from fastw2v.analysis.bias import bias_subspace, debias, direct_bias, specific_words, weat
from fastw2v.analysis.plots import plot_loss, plot_words
from fastw2v.counts.cooccurrence import Cooccurrence, cooccurrence
from fastw2v.models.doc2vec.model import Doc2Vec
from fastw2v.models.fasttext.model import FastText, load_facebook_model, save_facebook_model
from fastw2v.models.glove.model import GloVe
from fastw2v.models.language_model.model import LanguageModel
from fastw2v.models.svd import ppmi, svd_vectors, tfidf
from fastw2v.models.word2vec.model import Word2Vec
from fastw2v.text.corpus import Corpus
from fastw2v.text.english import ENGLISH_CONNECTOR_WORDS, ENGLISH_STOP_WORDS
from fastw2v.text.filters.porter import PorterStemmer
from fastw2v.text.filters.preprocessing import (
    preprocess_documents,
    preprocess_string,
    remove_stopwords,
    split_alphanum,
    stem_text,
    strip_multiple_whitespaces,
    strip_non_alphanum,
    strip_numeric,
    strip_punctuation,
    strip_short,
    strip_tags,
)
from fastw2v.text.filters.stop_words import STOPWORDS
from fastw2v.text.filters.tokens import (
    RULE_DEFAULT,
    RULE_DISCARD,
    RULE_KEEP,
    deaccent,
    save_as_line_sentence,
    simple_preprocess,
    to_unicode,
    tokenize,
)
from fastw2v.text.graphs.walks import generate_walks
from fastw2v.text.one_hot import one_hot
from fastw2v.text.phrases.frozen import FrozenPhrases
from fastw2v.text.phrases.model import Phrases
from fastw2v.text.phrases.scorers import npmi_scorer, original_scorer
from fastw2v.text.settings import TextSettings
from fastw2v.text.sources.line_sentences import LineSentence, PathLineSentences, Text8Corpus
from fastw2v.text.tagged import TaggedCorpus, TaggedDocument, TaggedLineDocument
from fastw2v.text.tfidf import TfIdf
from fastw2v.training.callbacks import Callback, Progress
from fastw2v.training.checkpoint import CheckpointError
from fastw2v.training.trainer import DivergenceError
from fastw2v.vectors.approximate.index import ApproximateIndex
from fastw2v.vectors.embedding import EmbeddingMatrix
from fastw2v.vectors.glove2word2vec import glove2word2vec
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.matutils import unitvec
from fastw2v.vectors.subwords.facebook_format import load_facebook_vectors
from fastw2v.vectors.subwords.keyed_vectors import FastTextKeyedVectors
from fastw2v.vectors.subwords.ngrams import ft_ngram_hashes

__version__ = "0.2.0"

# gensim's other names for these classes.
CallbackAny2Vec = Callback
Phraser = FrozenPhrases
Word2VecKeyedVectors = KeyedVectors

register_pickled_paths()

__all__ = [
    "ENGLISH_CONNECTOR_WORDS",
    "ENGLISH_STOP_WORDS",
    "RULE_DEFAULT",
    "RULE_DISCARD",
    "RULE_KEEP",
    "STOPWORDS",
    "ApproximateIndex",
    "Callback",
    "CallbackAny2Vec",
    "CheckpointError",
    "Cooccurrence",
    "Corpus",
    "DivergenceError",
    "Doc2Vec",
    "EmbeddingMatrix",
    "FastText",
    "FastTextKeyedVectors",
    "FrozenPhrases",
    "GloVe",
    "KeyedVectors",
    "LanguageModel",
    "LineSentence",
    "PathLineSentences",
    "Phraser",
    "Phrases",
    "PorterStemmer",
    "Progress",
    "TaggedCorpus",
    "TaggedDocument",
    "TaggedLineDocument",
    "Text8Corpus",
    "TextSettings",
    "TfIdf",
    "Word2Vec",
    "Word2VecKeyedVectors",
    "WordChange",
    "align_vectors",
    "bias_subspace",
    "cooccurrence",
    "deaccent",
    "debias",
    "direct_bias",
    "ft_ngram_hashes",
    "generate_walks",
    "glove2word2vec",
    "instruction_set",
    "load_facebook_model",
    "load_facebook_vectors",
    "npmi_scorer",
    "one_hot",
    "original_scorer",
    "plot_loss",
    "plot_words",
    "ppmi",
    "preprocess_documents",
    "preprocess_string",
    "rank_changed_words",
    "remove_stopwords",
    "save_as_line_sentence",
    "save_facebook_model",
    "simple_preprocess",
    "specific_words",
    "split_alphanum",
    "stem_text",
    "strip_multiple_whitespaces",
    "strip_non_alphanum",
    "strip_numeric",
    "strip_punctuation",
    "strip_short",
    "strip_tags",
    "svd_vectors",
    "tfidf",
    "to_unicode",
    "tokenize",
    "unitvec",
    "weat",
]
