"""The skip-gram and CBOW kernel."""

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from fastw2v._native.checks cimport require
from fastw2v._native.matrix cimport padded_size
from fastw2v._native.sampling cimport HuffmanTree, Sampler, fw_alias
from fastw2v._native.simd cimport get_kernels

import numpy as np


cdef extern from "word2vec/word2vec.h" nogil:
    enum:
        FW_MAX_BATCH_LENGTH
        FW_MAX_BLOCK_SIZE
        FW_NO_DOCUMENTS
        FW_DBOW
        FW_DBOW_WITH_WORDS
        FW_DM
        FW_DM_CONCAT

    ctypedef struct fw_matrix:
        float *rows
        int64_t stride
        int32_t hot_row_count

    ctypedef struct fw_token_rule:
        pass

    ctypedef struct fw_input_map:
        const int64_t *offsets
        const int32_t *rows

    ctypedef struct fw_documents:
        int mode
        float *tag_rows
        fw_input_map tag_map
        const float *lock_factors
        int32_t tag_count, max_tag_count, max_batch_tags, null_word

    ctypedef struct fw_minibatch:
        int32_t tile_length, max_block_size, blocks_per_draw, min_predictions_per_draw
        float max_logit_shift, max_tree_logit_shift, max_summed_rate, converged_word_count

    ctypedef struct fw_word2vec:
        const int32_t *ids
        const int64_t *sentence_offsets
        int64_t sentence_count
        const fw_token_rule *rules
        int32_t rule_count, word_count
        int64_t vector_size, layer_size, padded_size
        fw_matrix inputs, word_outputs, tree_outputs
        fw_input_map input_map
        const float *lock_factors
        fw_documents documents
        const fw_alias *noise
        const int64_t *path_offsets
        const uint32_t *paths
        int32_t window, max_window_radius, negative
        bint skip_gram, cbow_mean, shrink_windows
        fw_minibatch minibatch

    ctypedef struct fw_chunk:
        const int64_t *batch_starts
        int64_t batch_count, batch_length, batches_per_round
        uint64_t seed
        double learning_rate, learning_rate_slope

    ctypedef struct fw_inference:
        float *vectors
        int64_t first, stop, epochs
        uint64_t seed
        double learning_rate, learning_rate_slope

    ctypedef struct fw_loss:
        double sum
        int64_t term_count

    ctypedef struct fw_span:
        int32_t first, last

    ctypedef struct fw_batch:
        int32_t *words
        fw_span *windows
        int32_t center_count
        fw_span extent

    ctypedef struct fw_workspace:
        fw_batch batch
        size_t byte_count

    fw_workspace fw_create_workspace(const fw_word2vec *, char *)
    void fw_fill_batch(const fw_word2vec *, uint64_t, int64_t, int64_t, fw_batch *)


cdef extern from "simd/kernels.h" nogil:
    ctypedef struct word2vec_kernels "fw_kernels":
        fw_loss (*word2vec_train)(const fw_word2vec *, const fw_chunk *, char *) noexcept nogil
        void (*infer_documents)(const fw_word2vec *, const fw_inference *, char *) noexcept nogil


MAX_BATCH_LENGTH = FW_MAX_BATCH_LENGTH
MAX_BLOCK_SIZE = FW_MAX_BLOCK_SIZE
DOCUMENT_MODES = {
    "dbow": FW_DBOW, "dbow_words": FW_DBOW_WITH_WORDS, "dm": FW_DM, "dm_concat": FW_DM_CONCAT}


cdef class InputRows:
    """Item i, a word or a document, has the matrix rows `rows[offsets[i]:offsets[i + 1]]`.

    The arrays are copied and validated once, so that a kernel need not scan them.
    """

    cdef const int64_t[::1] offset_view
    cdef const int32_t[::1] row_view
    cdef readonly object offsets
    cdef readonly object rows
    cdef readonly int64_t item_count
    cdef readonly int64_t min_row_count
    cdef readonly int64_t max_row_count
    cdef int32_t max_row

    def __cinit__(self, offsets, rows):
        offsets = np.array(offsets, np.int64)
        rows = np.array(rows, np.int32)
        require(len(offsets) > 1 and offsets[0] == 0 and offsets.max() == len(rows),
                f"input offsets from 0 to len(rows)={len(rows)}")
        row_counts = np.diff(offsets)
        require(row_counts.min() >= 0, "nondecreasing input offsets")
        require(len(rows) > 0 and rows.min() >= 0, "at least one input row, and none below 0")
        offsets.setflags(write=False)
        rows.setflags(write=False)
        self.offset_view = self.offsets = offsets
        self.row_view = self.rows = rows
        self.item_count = len(row_counts)
        self.min_row_count = row_counts.min()
        self.max_row_count = row_counts.max()
        self.max_row = rows.max()

    cdef fw_input_map get_map(self, int64_t row_count) except *:
        require(self.max_row < row_count, f"input rows below {row_count}, got {self.max_row}")
        return fw_input_map(&self.offset_view[0], &self.row_view[0])


cdef class Word2VecKernel:
    """Validates its arrays in O(sentences + ids), and then trains chunks from any thread.

    `inputs` is (input_count, size). Each output matrix is (word_count, padded_size(size)), with
    zeros in the padding. `minibatch` has the fields of fw_minibatch.

    With a `document_mode`, `tag_inputs` is (tag_count, size), and `tag_rows` lists each sentence's
    tags, or is None if sentence i has tag i. For inference, they describe a single document.
    """

    cdef fw_word2vec model
    cdef const word2vec_kernels *kernels
    cdef list referenced_objects
    cdef int64_t token_count
    cdef bint is_writable
    cdef bint is_inference
    cdef readonly size_t workspace_bytes

    def __cinit__(
        self, *, str instruction_set not None,
        const int32_t[::1] ids not None, const int64_t[::1] offsets not None,
        const uint32_t[:, ::1] rules not None, const float[:, ::1] inputs not None,
        int32_t window, bint shrink_windows, InputRows input_rows=None, const float[::1] locks=None,
        float[:, ::1] word_outputs=None, Sampler noise=None, int32_t negative=0,
        float[:, ::1] tree_outputs=None, HuffmanTree tree=None,
        bint skip_gram=False, bint cbow_mean=True,
        hot_row_counts=(0, 0, 0), minibatch=(64, 1, 1, 1, 1.0, 1.0, 1.0, 1.0),
        str document_mode=None, float[:, ::1] tag_inputs=None, InputRows tag_rows=None,
        const float[::1] tag_locks=None, int32_t null_word=0, bint is_inference=False,
    ):
        cdef fw_word2vec *model = &self.model
        self.kernels = <const word2vec_kernels *>get_kernels(instruction_set)
        self.referenced_objects = [
            ids, offsets, rules, inputs, input_rows, locks, word_outputs, noise, tree_outputs, tree,
            tag_inputs, tag_rows, tag_locks]
        require(window > 0, f"window > 0, got {window}")
        require(0 <= negative < 1 << 24, f"negative in [0, 2**24), got {negative}")
        model.window = window
        model.negative = negative
        model.skip_gram = skip_gram
        model.cbow_mean = cbow_mean
        model.shrink_windows = shrink_windows
        self.set_minibatch(minibatch)
        self.set_inputs(inputs, input_rows, locks, hot_row_counts[0])
        self.set_corpus(ids, offsets, rules)
        self.is_inference = is_inference
        model.layer_size = model.vector_size
        if document_mode is not None:
            self.set_documents(DOCUMENT_MODES[document_mode], tag_inputs, tag_rows, tag_locks)
            require(0 <= null_word < model.word_count, f"null_word below {model.word_count}")
            model.documents.null_word = null_word
        require(not is_inference or (document_mode and not any(hot_row_counts)),
                "a document mode and no hot rows for inference")
        model.padded_size = padded_size(model.layer_size)
        if negative:
            require(noise is not None and noise.size == model.word_count,
                    f"a noise sampler of {model.word_count} words")
            model.noise = <fw_alias *>&noise.table[0, 0]
            model.word_outputs = self.wrap_outputs(word_outputs, hot_row_counts[1])
        if tree is not None:
            require(tree.size == model.word_count,
                    f"a tree of {model.word_count} leaves, got {tree.size}")
            model.path_offsets = &tree.offsets[0]
            model.paths = &tree.paths[0]
            model.tree_outputs = self.wrap_outputs(tree_outputs, hot_row_counts[2])
        self.workspace_bytes = fw_create_workspace(model, NULL).byte_count

    cdef set_minibatch(self, sizes):
        cdef fw_minibatch minibatch = fw_minibatch(
            sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5], sizes[6], sizes[7])
        require(0 < minibatch.tile_length <= FW_MAX_BATCH_LENGTH
                and 0 < minibatch.max_block_size <= FW_MAX_BLOCK_SIZE
                and 0 < minibatch.blocks_per_draw < 1 << 16,
                f"minibatch sizes within their limits, got {sizes}")
        self.model.minibatch = minibatch

    cdef set_inputs(self, const float[:, ::1] inputs, InputRows input_rows,
                    const float[::1] locks, int32_t hot_row_count):
        cdef fw_word2vec *model = &self.model
        cdef int64_t row_count = inputs.shape[0]
        model.vector_size = inputs.shape[1]
        require(0 < row_count <= INT32_MAX and 0 < model.vector_size < 1 << 30,
                f"a nonempty input matrix, got shape {(row_count, model.vector_size)}")
        self.is_writable = not memoryview(inputs.base).readonly
        model.inputs = fw_matrix(<float *>&inputs[0, 0], model.vector_size, hot_row_count)
        model.word_count = row_count
        if input_rows is not None:
            require(input_rows.min_row_count > 0 and input_rows.item_count <= INT32_MAX,
                    "at least one input row for each word")
            require(locks is None or hot_row_count == 0, "no hot words if their rows have locks")
            model.word_count = input_rows.item_count
            model.input_map = input_rows.get_map(row_count)
        require(0 <= hot_row_count <= model.word_count,
                f"at most {model.word_count} hot rows, got {hot_row_count}")
        if locks is not None:
            require(locks.shape[0] == row_count, f"{row_count} lock factors, got {locks.shape[0]}")
            model.lock_factors = &locks[0]

    cdef set_corpus(self, const int32_t[::1] ids, const int64_t[::1] offsets,
                    const uint32_t[:, ::1] rules):
        cdef fw_word2vec *model = &self.model
        cdef int64_t i
        cdef int64_t min_length = 0
        cdef int64_t max_length = 0
        self.token_count = ids.shape[0]
        model.sentence_count = offsets.shape[0] - 1
        require(model.sentence_count > 0 and offsets[0] == 0
                and offsets[model.sentence_count] == self.token_count,
                f"sentence offsets from 0 to {self.token_count}")
        for i in range(model.sentence_count):
            min_length = min(min_length, offsets[i + 1] - offsets[i])
            max_length = max(max_length, offsets[i + 1] - offsets[i])
        require(min_length == 0, "nondecreasing sentence offsets")
        model.ids = &ids[0]
        model.sentence_offsets = &offsets[0]
        model.max_window_radius = min(model.window, max_length)
        require(model.max_window_radius < 1 << 27, f"window < 2**27, got {model.window}")

        require(rules.shape[1] == 2 and 0 < rules.shape[0] <= INT32_MAX,
                "rules of shape (id_count, 2)")
        require(np.max(rules[:, 0]) < model.word_count, f"rule words below {model.word_count}")
        model.rules = <const fw_token_rule *>&rules[0, 0]
        model.rule_count = rules.shape[0]

    cdef set_documents(self, int mode, float[:, ::1] tag_inputs, InputRows tag_rows,
                       const float[::1] tag_locks):
        cdef fw_word2vec *model = &self.model
        cdef fw_documents *documents = &model.documents
        cdef int64_t document_count = 1 if self.is_inference else model.sentence_count
        require(tag_inputs is not None and 0 < tag_inputs.shape[0] <= INT32_MAX
                and tag_inputs.shape[1] == model.vector_size,
                f"a tag matrix of {model.vector_size} columns")
        require(model.input_map.offsets == NULL, "one input row for each word with documents")
        require(model.skip_gram == (mode in (FW_DBOW, FW_DBOW_WITH_WORDS)), "skip_gram for DBOW")
        documents.mode = mode
        documents.tag_rows = &tag_inputs[0, 0]
        documents.tag_count = tag_inputs.shape[0]
        max_tag_count = 1
        max_batch_tags = FW_MAX_BATCH_LENGTH
        if tag_rows is None:
            require(document_count <= documents.tag_count, f"{document_count} tag rows")
        else:
            require(tag_rows.item_count == document_count, f"the tags of {document_count} documents")
            require(mode != FW_DM_CONCAT or tag_rows.min_row_count == tag_rows.max_row_count,
                    "equally many tags in each document to concatenate")
            documents.tag_map = tag_rows.get_map(documents.tag_count)
            max_tag_count = tag_rows.max_row_count
            max_batch_tags = min(FW_MAX_BATCH_LENGTH * max_tag_count, len(tag_rows.rows))
            require(max_batch_tags < 1 << 27, f"fewer than 2**27 tags in {MAX_BATCH_LENGTH} documents")
        documents.max_tag_count = max_tag_count
        documents.max_batch_tags = max_batch_tags
        if tag_locks is not None:
            require(tag_locks.shape[0] == documents.tag_count, "a lock factor for each tag")
            documents.lock_factors = &tag_locks[0]
        if mode == FW_DM_CONCAT:
            layer_size = (max_tag_count + 2 * <object>model.window) * model.vector_size
            require(layer_size < 1 << 30, f"a layer size below 2**30, got {layer_size}")
            model.layer_size = layer_size

    cdef fw_matrix wrap_outputs(self, float[:, ::1] outputs, int32_t hot_row_count) except *:
        cdef int32_t row_count = self.model.word_count
        cdef int64_t stride = self.model.padded_size
        require(outputs is not None and outputs.shape[0] == row_count
                and outputs.shape[1] == stride, f"an output matrix of shape {(row_count, stride)}")
        require(0 <= hot_row_count <= row_count,
                f"at most {row_count} hot rows, got {hot_row_count}")
        return fw_matrix(&outputs[0, 0], stride, hot_row_count)

    cdef char *get_memory(self, uint8_t[::1] workspace) except NULL:
        require(<size_t>workspace.shape[0] >= self.workspace_bytes, "workspace_bytes of workspace")
        return <char *>&workspace[0]

    def train_chunk(self, uint8_t[::1] workspace not None, const int64_t[::1] batch_starts not None,
                    int64_t batch_length, int32_t batches_per_round, uint64_t seed,
                    double learning_rate, double learning_rate_slope):
        """Returns the batches' token count, their summed loss, and its number of terms.

        With a learning rate and a slope of 0 and no hot rows, no matrix is written.
        """
        cdef fw_chunk chunk = fw_chunk(
            &batch_starts[0], batch_starts.shape[0], batch_length, batches_per_round, seed,
            learning_rate, learning_rate_slope)
        cdef char *memory = self.get_memory(workspace)
        cdef fw_loss loss
        cdef int64_t i
        cdef int64_t token_count = 0
        require(not self.is_inference, "is_inference=False for training")
        require(chunk.batch_count > 0 and batches_per_round > 0, "at least one batch in a round")
        require(0 < batch_length <= FW_MAX_BATCH_LENGTH, "batch_length in [1, MAX_BATCH_LENGTH]")
        require(self.is_writable or not (
            learning_rate or learning_rate_slope or self.model.inputs.hot_row_count),
            "a writable input matrix")
        for i in range(chunk.batch_count):
            require(0 <= batch_starts[i] < self.token_count, "batch starts inside the corpus")
            token_count += min(batch_length, self.token_count - batch_starts[i])
        with nogil:
            loss = self.kernels.word2vec_train(&self.model, &chunk, memory)
        return token_count, loss.sum, loss.term_count

    def infer_documents(self, uint8_t[::1] workspace not None, float[:, ::1] vectors not None,
                        int64_t first, int64_t stop, int64_t epochs, uint64_t seed,
                        double learning_rate, double learning_rate_slope):
        """Trains `vectors[first:stop]` as the tag rows of those sentences, and no other weight."""
        require(self.is_inference and self.model.documents.tag_count == 1, "a kernel for inference")
        require(0 <= first <= stop <= self.model.sentence_count == vectors.shape[0]
                and vectors.shape[1] == self.model.vector_size, "a vector for each document")
        cdef fw_inference inference = fw_inference(
            &vectors[0, 0], first, stop, epochs, seed, learning_rate, learning_rate_slope)
        cdef char *memory = self.get_memory(workspace)
        with nogil:
            self.kernels.infer_documents(&self.model, &inference, memory)

    def sample_windows(self, uint8_t[::1] workspace not None, int64_t start, int64_t length,
                       uint64_t seed):
        """Returns the words of a batch that `train_chunk` would train, and their windows.

        The windows are (center_count, 3) indices into the words: first, center and last.
        """
        require(0 < length <= FW_MAX_BATCH_LENGTH and 0 <= start <= self.token_count - length,
                "a batch inside the corpus")
        require(self.model.documents.mode == FW_NO_DOCUMENTS, "no documents to sample windows")
        cdef fw_batch batch = fw_create_workspace(&self.model, self.get_memory(workspace)).batch
        fw_fill_batch(&self.model, seed, start, start + length, &batch)
        cdef int32_t i
        cdef int32_t first = batch.extent.first
        words = np.empty(batch.extent.last + 1 - first, np.int64)
        windows = np.empty((batch.center_count, 3), np.int64)
        cdef int64_t[::1] word_view = words
        cdef int64_t[:, ::1] window_view = windows
        for i in range(word_view.shape[0]):
            word_view[i] = batch.words[first + i]
        for i in range(batch.center_count):
            window_view[i, 0] = batch.windows[i].first - first
            window_view[i, 1] = i - first
            window_view[i, 2] = batch.windows[i].last - first
        return words, windows
