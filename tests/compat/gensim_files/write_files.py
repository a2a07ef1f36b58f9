"""Writes this directory's files and gensim's results for them. Run it on gensim 3.8 and 4.4."""

import json
import random
from pathlib import Path

import gensim
from gensim.models import Doc2Vec, FastText, Phrases, Word2Vec
from gensim.models.doc2vec import TaggedDocument
from gensim.models.phrases import Phraser

VERSION = gensim.__version__[0]
DIRECTORY = Path(__file__).parent / VERSION
PIECES = ["new york", "new york city", "bank of england", "café noir", *"abcdefghijkl", "of"]

generator = random.Random(0)
sentences = [" ".join(generator.choices(PIECES, k=8)).split() for _ in range(200)]
documents = [TaggedDocument(words, [n % 3, f"tag{n % 2}"]) for n, words in enumerate(sentences)]
size = {"size" if VERSION == "3" else "vector_size": 4}
connectors = {"common_terms" if VERSION == "3" else "connector_words": frozenset(["of"])}
phrases = Phrases(sentences, threshold=1, **connectors)
joined = [phrases[sentence] for sentence in sentences]
models = {
    "word2vec": Word2Vec(sentences, hs=1, window=2, **size),
    "fasttext": FastText(sentences, bucket=30, min_n=2, max_n=4, **size),
    "doc2vec": Doc2Vec(documents, **size),
    "doc2vec-concat": Doc2Vec(documents, dm_concat=1, dm_tag_count=2, window=2, hs=1, **size),
    "phrases": phrases,
    "phrases-2": Phrases(joined, threshold=0.2, scoring="npmi", **connectors),
    "frozen": Phraser(phrases),
}
models["vectors"] = models["word2vec"].wv
models["subwords"] = models["fasttext"].wv
DIRECTORY.mkdir(exist_ok=True)
for name, model in models.items():
    model.lifecycle_events = None  # They hold paths and the platform.
    model.save(str(DIRECTORY / name), sep_limit=0 if name == "word2vec" else 2**20)
tag_vectors = getattr(models["doc2vec"], "docvecs" if VERSION == "3" else "dv")
expected = {
    "sentences": sentences[:20],
    "phrases": joined[:20],
    "phrases-2": [models["phrases-2"][sentence] for sentence in joined[:20]],
    "vocabulary_sizes": [len(models[name].vocab) for name in ("phrases", "phrases-2")],
    "vector": models["vectors"]["café"].tolist(),
    "count": sum(sentence.count("café") for sentence in sentences),
    "scores": models["word2vec"].score(sentences[:5]).tolist(),
    "subwords": models["subwords"][["café", "cafés"]].tolist(),
    "tags": [tag_vectors[tag].tolist() for tag in (2, "tag1")],
}
(DIRECTORY / "expected.json").write_text(json.dumps(expected))
