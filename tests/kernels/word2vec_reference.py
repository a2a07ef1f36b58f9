"""The word2vec kernel in NumPy and float64, with the same random draws and update order."""

import itertools
from collections import Counter
from typing import NamedTuple

import numpy as np

MAX_SHARED_OUTPUTS = 5
MAX_PATH_LINKS = 64
MAX_STEP_BLOCKS = 16
DEFAULT_STEP_SIZE = 4
TREE_BLOCK_SIZE = 10
GROUP_LENGTH = 32
BATCHES_PER_ROUND = 2
NULL_WORD = 1
SAMPLE_COUNT = 8
MIN_DOT_PRODUCT = 2
NEGATIVE_SET_COUNT = 13
UINT64_MASK = 2**64 - 1


def compute_random_bits(seed, index):
    """SplitMix64."""
    bits = (seed + (index + 1) * 0x9E3779B97F4A7C15) & UINT64_MASK
    bits = ((bits ^ bits >> 30) * 0xBF58476D1CE4E5B9) & UINT64_MASK
    bits = ((bits ^ bits >> 27) * 0x94D049BB133111EB) & UINT64_MASK
    return bits ^ bits >> 31


class Center(NamedTuple):
    """`index`, `document_tokens` and `context` index the kept tokens of the whole corpus."""

    position: int
    index: int
    document: int
    document_tokens: range
    context: list[int] | None = None


def subsample_tokens(case, seed):
    """Returns the words of the kept tokens, and those tokens that have an input."""
    words = []
    centers = []
    for document, (start, stop) in enumerate(itertools.pairwise(case.offsets.tolist())):
        bits = {position: compute_random_bits(seed, position) for position in range(start, stop)}
        rules = {position: case.rules[case.ids[position]].tolist() for position in bits}
        positions = [position for position in bits if bits[position] >> 33 < rules[position][1]]
        if len(positions) < 2 and not case.document_mode:
            continue
        tokens = range(len(words), len(words) + len(positions))
        words += [rules[position][0] for position in positions]
        centers += [Center(*pair, document, tokens) for pair in zip(positions, tokens, strict=True)]
    return words, centers


def add_context(case, center, random_bits):
    radius = case.window - ((random_bits & 0xFFFFFFFF) * case.window >> 32) * case.shrink_windows
    tokens = [token for token in center.document_tokens if 0 < abs(token - center.index) <= radius]
    return center._replace(context=tokens)


def split_list(items, length):
    return [items[start : start + length] for start in range(0, len(items), length)]


class ReferenceTrainer:
    """Rows are NumPy views, so a repeated word is one row. An input is a (vector, delta) pair."""

    def __init__(self, case, matrices, hot_word_count=0, tag_inputs=None):
        self.case = case
        self.minibatch = case.minibatch
        self.hot_word_count = hot_word_count
        self.tag_inputs = tag_inputs
        self.is_inference = False
        self.inputs, self.word_outputs, self.tree_outputs = matrices
        self.blocks = []
        self.step_input_count = 0
        self.term_count = 0
        self.loss = 0.0

    def train_chunk(self, batch_starts, batch_length, seed, learning_rate, learning_rate_slope):
        self.restart_negatives(compute_random_bits(seed ^ UINT64_MASK, batch_starts[0]))
        self.learning_rate = learning_rate
        self.words, centers = subsample_tokens(self.case, seed)
        initial_vectors = [self.average_rows(word) for word in range(self.hot_word_count)]
        for round_starts in split_list(batch_starts, BATCHES_PER_ROUND):
            self.hot_vectors = [vector.copy() for vector in initial_vectors]
            for start in round_starts:
                positions = range(start, min(start + batch_length, len(self.case.ids)))
                batch = [center for center in centers if center.position in positions]
                self.train_batch(batch, compute_random_bits(seed ^ UINT64_MASK, positions.stop))
                self.learning_rate += len(positions) * learning_rate_slope
            for word, initial_vector in reversed(list(enumerate(initial_vectors))):
                local = self.hot_vectors[word] - initial_vector
                remote = self.average_rows(word) - initial_vector
                strength = min(1, self.minibatch.converged_word_count / (word + 1))
                overlap = np.clip(2 * strength * (local @ remote) / (remote @ remote + 1e-30), 0, 1)
                self.inputs[list(set(self.get_input_rows(word)))] += local - overlap * remote
                initial_vector += local + (1 - overlap) * remote
        return self.loss, self.term_count

    def infer_document(self, epochs, seed, learning_rate, learning_rate_slope):
        """Trains the tags of a corpus of one document, and nothing else."""
        self.is_inference = True
        self.restart_negatives(seed ^ UINT64_MASK)
        for epoch in range(epochs):
            epoch_seed = compute_random_bits(seed, epoch)
            self.learning_rate = learning_rate + epoch * learning_rate_slope
            self.words, centers = subsample_tokens(self.case, epoch_seed)
            stop = len(self.case.ids)
            self.train_batch(centers, compute_random_bits(epoch_seed ^ UINT64_MASK, stop))

    def restart_negatives(self, seed):
        self.draws = iter(self.case.noise.draw_indices(seed, 200_000).tolist())
        self.negative_sets = [self.draw_negatives() for _ in range(NEGATIVE_SET_COUNT)]
        self.predictions_until_redraw = self.minibatch.min_predictions_per_draw

    def draw_negatives(self):
        return list(itertools.islice(self.draws, self.case.negative))

    def get_input_rows(self, word):
        return self.case.rows_by_word[word] if self.case.rows_by_word else [word]

    def average_rows(self, word):
        return self.inputs[self.get_input_rows(word)].mean(axis=0)

    def get_tags(self, center):
        if self.case.tags_by_document:
            return self.case.tags_by_document[center.document]
        return [center.document] if self.case.document_mode else []

    def train_batch(self, centers, window_seed):
        mode = self.case.document_mode
        tile_length = self.minibatch.tile_length
        self.tag_vectors = {
            tag: self.tag_inputs[tag].copy() for center in centers for tag in self.get_tags(center)
        }
        for first in range(0, len(centers) if mode != "dbow" else 0, tile_length):
            tile = []
            for index, center in enumerate(centers[first : first + tile_length], first):
                draw_index = index if self.case.skip_gram else first  # CBOW shares the radius.
                random_bits = compute_random_bits(window_seed, draw_index)
                tile.append(add_context(self.case, center, random_bits))
            self.train_tile(tile)
        if mode in ("dbow", "dbow_words") and centers:
            self.train_dbow(centers)
        for tag, vector in self.tag_vectors.items():
            lock_factor = 1 if self.case.tag_locks is None else self.case.tag_locks[tag]
            self.tag_inputs[tag] += lock_factor * (vector - self.tag_inputs[tag])

    def train_dbow(self, centers):
        stride = -(-len(centers) // self.minibatch.tile_length)
        interleaved = [center for first in range(stride) for center in centers[first::stride]]
        for tag_index in range(max(len(self.get_tags(center)) for center in centers)):
            pairs = [
                (tag, self.words[center.index])
                for center in interleaved
                for tag in self.get_tags(center)[tag_index : tag_index + 1]
            ]
            squared_count = sum(count**2 for count in Counter(tag for tag, _ in pairs).values())
            sharing = max(1, int(len(pairs) ** 2 / squared_count + 0.5) // 2 * 2)
            self.minibatch = self.case.minibatch._replace(
                max_block_size=min(self.case.minibatch.max_block_size, sharing),
                blocks_per_draw=1,
                min_predictions_per_draw=1,
            )
            predictions = [((self.tag_vectors[tag],) * 2, word) for tag, word in pairs]
            for tile in split_list(predictions, self.minibatch.tile_length):
                self.predict_centers(tile)
        self.minibatch = self.case.minibatch

    def train_tile(self, centers):
        tokens = {token for center in centers for token in (center.index, *center.context)}
        occurrence_counts = Counter(self.words[token] for token in tokens)
        initial_vectors = {
            word: self.hot_vectors[word].copy()
            if word < self.hot_word_count
            else self.average_rows(word)
            for word in occurrence_counts
        }
        vectors = {word: vector.copy() for word, vector in initial_vectors.items()}
        if self.case.skip_gram:
            self.train_skip_gram(centers, vectors)
        else:
            pair_count = sum(len(center.context) for center in centers)
            max_updates = self.minibatch.max_summed_rate / max(1e-30, self.learning_rate)
            max_occurrences = max(1, max_updates * len(tokens) / max(1, pair_count))
            null_count = 2 * self.case.window * len(centers) - pair_count
            for word, gradient in self.train_cbow(centers, vectors, max_updates):
                if word is not None:
                    vectors[word] += gradient * min(1, max_occurrences / occurrence_counts[word])
                elif not self.is_inference:
                    self.inputs[NULL_WORD] += gradient * min(1, max_updates / (null_count + 1))
        for word, vector in vectors.items() if not self.is_inference else []:
            if word < self.hot_word_count:
                self.hot_vectors[word] = vector
                continue
            for row in set(self.get_input_rows(word)):
                lock_factor = 1 if self.case.locks is None else self.case.locks[row]
                self.inputs[row] += lock_factor * (vector - initial_vectors[word])

    def train_skip_gram(self, centers, vectors):
        def get_input(token):
            return vectors[self.words[token]], vectors[self.words[token]]

        self.term_count += sum(len(center.context) for center in centers)
        shift = self.estimate_logit_shift([get_input(center.index)[0] for center in centers])
        self.select_step_sizes(shift, is_tree=True)
        for center in centers if self.case.tree else []:
            for tokens in split_list(center.context, self.block_size):
                self.predict_path(list(map(get_input, tokens)), self.words[center.index])
        self.finish_step()
        if self.case.negative:
            self.select_step_sizes(shift, is_tree=False)
            predictions = []
            for group in split_list(centers, GROUP_LENGTH):
                pairs = [
                    (token - center.index, center.index)
                    for center in group
                    for token in center.context
                ]
                predictions += [
                    (get_input(index + distance), self.words[index])
                    for distance, index in sorted(pairs)
                ]
            for block in split_list(predictions, self.block_size):
                self.predict_words(block)
            self.finish_step()

    def list_context_words(self, center):
        """None stands for the null word, which pads a concatenated window."""
        if self.case.document_mode != "dm_concat":
            return [self.words[token] for token in center.context]
        tokens = range(center.index - self.case.window, center.index + self.case.window + 1)
        return [
            self.words[token] if token in center.context else None
            for token in tokens
            if token != center.index
        ]

    def train_cbow(self, centers, vectors, max_updates):
        """Updates the tags, and returns a (word, gradient) pair for each token of each context."""
        is_concatenated = self.case.document_mode == "dm_concat"
        predictions = []
        tag_weights = Counter()
        for center in centers:
            rows = [self.tag_vectors[tag] for tag in self.get_tags(center)]
            rows += [
                vectors.get(word, self.inputs[NULL_WORD])
                for word in self.list_context_words(center)
            ]
            for tag in self.get_tags(center):
                tag_weights[tag] += 1 if is_concatenated else 1 / len(rows)
            hidden = np.concatenate(rows) if is_concatenated else sum(rows, 0 * self.inputs[0])
            hidden /= max(1, len(rows)) if self.case.cbow_mean and not is_concatenated else 1
            predictions.append(((hidden, np.zeros_like(hidden)), self.words[center.index]))
        self.predict_centers(predictions)

        word_gradients = []
        for center, ((_, gradient), _) in zip(centers, predictions, strict=True):
            tags = self.get_tags(center)
            words = self.list_context_words(center)
            count = max(1, len(tags) + len(words))
            parts = [gradient / (1 if self.case.cbow_mean else count)] * count
            parts = np.split(gradient, count) if is_concatenated else parts
            for tag, part in zip(tags, parts, strict=False):
                self.tag_vectors[tag] += part * min(1, max(1, max_updates) / tag_weights[tag])
            word_gradients += zip(words, parts[len(tags) :], strict=False)
        return word_gradients

    def predict_centers(self, predictions):
        self.term_count += len(predictions)
        shift = self.estimate_logit_shift([vector for (vector, _), _ in predictions])
        self.select_step_sizes(shift, is_tree=True)
        for center_input, word in predictions if self.case.tree else []:
            for outputs in split_list(self.list_path_outputs(word), MAX_PATH_LINKS):
                self.score_block([(center_input, outputs)])
                if len(self.blocks) == self.step_size:
                    self.apply_step()
        self.finish_step()
        if self.case.negative:
            self.select_step_sizes(shift, is_tree=False)
            block_count = -(-len(predictions) // self.block_size)
            for block in range(block_count):
                self.predict_words(predictions[block::block_count])
            self.finish_step()

    def estimate_logit_shift(self, vectors):
        indices = np.arange(SAMPLE_COUNT + 1) * (len(vectors) - 1) // SAMPLE_COUNT
        samples = np.array(vectors)[indices]
        dot_products = np.vecdot(samples[1:], samples[:-1])
        return self.learning_rate * max(MIN_DOT_PRODUCT, np.sqrt(np.mean(dot_products**2)))

    def select_step_sizes(self, shift, is_tree):
        minibatch = self.minibatch
        limit = minibatch.max_tree_logit_shift if is_tree else minibatch.max_logit_shift
        max_size = max(1, int(min(limit / max(shift, 1e-30), 16)) // 2 * 2)
        self.block_size = min(max_size, TREE_BLOCK_SIZE if is_tree else minibatch.max_block_size)
        self.step_size = min(max_size, DEFAULT_STEP_SIZE)

    def list_path_outputs(self, word):
        nodes, branches = self.case.tree.path(word)
        return [
            (self.tree_outputs[node], -1 if branch else 1)
            for node, branch in zip(nodes, branches, strict=True)
        ]

    def predict_path(self, inputs, word):
        outputs = self.list_path_outputs(word)
        block_count = -(-len(outputs) // MAX_SHARED_OUTPUTS)
        for block_outputs in split_list(outputs, -(-len(outputs) // block_count)):
            self.score_block([(block_input, block_outputs) for block_input in inputs])
        self.step_input_count += len(inputs)
        if self.step_input_count >= self.step_size:
            self.finish_step()

    def predict_words(self, predictions):
        negatives = self.negative_sets.pop(0)
        self.step_input_count += len(predictions)
        for index, block_negatives in enumerate(split_list(negatives, MAX_SHARED_OUTPUTS)):
            if index > 0 and self.step_input_count >= self.step_size:
                self.apply_step()
            block = []
            for block_input, word in predictions:
                outputs = [(self.word_outputs[row], -1) for row in block_negatives if row != word]
                block.append((block_input, outputs + [(self.word_outputs[word], 1)] * (index == 0)))
            self.score_block(block)
        self.predictions_until_redraw -= len(predictions)
        if self.predictions_until_redraw <= 0:
            minibatch = self.minibatch
            negatives = self.draw_negatives()
            self.predictions_until_redraw += max(
                minibatch.min_predictions_per_draw, minibatch.blocks_per_draw * self.block_size
            )
        self.negative_sets.append(negatives)
        if self.step_input_count >= self.step_size:
            self.finish_step()

    def score_block(self, block):
        if len(self.blocks) == MAX_STEP_BLOCKS:
            self.apply_step()
        updates = []
        for (vector, delta), outputs in block:
            signs = np.array([sign for _, sign in outputs])
            margins = np.array([vector @ row for row, _ in outputs]) * signs
            self.loss += np.logaddexp(0, -margins).sum()
            margin_penalties = np.maximum(1, -margins / 6) ** 2
            scales = self.learning_rate * signs / (1 + np.exp(margins)) / margin_penalties
            updates.append((vector, delta, [row for row, _ in outputs], scales))
        self.blocks.append(updates)

    def apply_step(self):
        for vector, delta, rows, scales in itertools.chain.from_iterable(self.blocks):
            initial_vector = vector.copy()
            for row, scale in zip(rows, scales, strict=True):
                delta += scale * row
                row += scale * initial_vector * (not self.is_inference)
        self.blocks = []

    def finish_step(self):
        self.apply_step()
        self.step_input_count = 0
