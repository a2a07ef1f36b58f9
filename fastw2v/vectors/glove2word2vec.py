"""gensim's converter from GloVe's text format."""

from fastw2v.io.files import Path
from fastw2v.vectors.keyed_vectors import KeyedVectors


def glove2word2vec(glove_input_file: Path, word2vec_output_file: Path) -> tuple[int, int]:
    """Rewrites GloVe's text as word2vec's. `load_word2vec_format` reads either without this.

    Returns:
        The numbers of vectors and of dimensions.
    """
    vectors = KeyedVectors.load_word2vec_format(glove_input_file, binary=False, no_header=True)
    vectors.save_word2vec_format(word2vec_output_file)
    return len(vectors), vectors.vector_size
