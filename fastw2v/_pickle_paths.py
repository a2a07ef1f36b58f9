"""Resolves the module paths that format version 1 pickles name."""

import importlib
import sys
import types

# Pickled module -> pickled name -> "current module:current name".
_MOVED = {
    "fastw2v.train": {},
    "fastw2v.train.callbacks": {"Progress": "fastw2v:Progress", "Callback": "fastw2v:Callback"},
    "fastw2v.train.glove": {"GloVe": "fastw2v:GloVe"},
    "fastw2v.train.language_model": {"LanguageModel": "fastw2v:LanguageModel"},
    "fastw2v.train.word2vec": {"Word2Vec": "fastw2v:Word2Vec"},
    "fastw2v.text.frozen_phrases": {"FrozenPhrases": "fastw2v:FrozenPhrases"},
    "fastw2v.text.phrases": {"Phrases": "fastw2v:Phrases"},
    "fastw2v.text.phrase_table": {"PhraseTable": "fastw2v.text.phrases.table:PhraseTable"},
    "fastw2v.text.line_sentences": {
        name: f"fastw2v:{name}" for name in ("LineSentence", "PathLineSentences", "Text8Corpus")
    },
    "fastw2v.counts.summing": {"Budget": "fastw2v.counts.summing:MemoryBudget"},
}


def register_pickled_paths() -> None:
    """Makes each pickled module importable, with the moved names resolved on first access."""
    for module_name, targets in _MOVED.items():

        def resolve_name(name: str, targets: dict[str, str] = targets) -> object:
            if name not in targets:
                raise AttributeError(name)
            current_module, _, current_name = targets[name].partition(":")
            return getattr(importlib.import_module(current_module), current_name)

        module = sys.modules.setdefault(module_name, types.ModuleType(module_name))
        vars(module)["__getattr__"] = resolve_name
