"""What one warp of each CUDA kernel computes, in sequential float64 NumPy."""

import itertools

import numpy as np

from fastw2v.backends.cpu.chunks import build_token_rules, compute_learning_rate, generate_chunks

UINT64_MASK = 2**64 - 1


def compute_random_bits(seed, index):
    """SplitMix64."""
    bits = (seed + (index + 1) * 0x9E3779B97F4A7C15) & UINT64_MASK
    bits = ((bits ^ bits >> 30) * 0xBF58476D1CE4E5B9) & UINT64_MASK
    bits = ((bits ^ bits >> 27) * 0x94D049BB133111EB) & UINT64_MASK
    return bits ^ bits >> 31


class Word2VecReference:
    """`outputs` has the rows of `syn1neg` and then those of `syn1`."""

    def __init__(self, job, plan, input_scales, output_scales):
        self.job = job
        self.plan = plan
        self.input_scales = input_scales
        self.output_scales = output_scales
        self.inputs = job.weights.inputs.astype(float)
        self.outputs = np.concatenate(list(job.weights.outputs.values()), dtype=float)
        self.block_size = 6 if job.config.vector_size <= 384 else 1
        self.loss = 0
        self.term_count = 0

    def train_epoch(self):
        for chunk in generate_chunks(self.job, 0):
            positions, words, contexts = self.sample_windows(chunk.seed)
            batch_length = self.job.task_layout[0]
            first_rate, slope = compute_learning_rate(self.job, chunk)
            for index, start in enumerate(chunk.batch_starts.tolist()):
                self.rate = first_rate + index * batch_length * slope
                centers = range(*np.searchsorted(positions, [start, start + batch_length]))
                seeds = (
                    compute_random_bits(chunk.seed ^ UINT64_MASK, i) for i in itertools.count(start)
                )
                self.train_batch(words, contexts, centers, seeds)

    def sample_windows(self, seed):
        """Returns each kept token's position, its word, and its contexts among the kept tokens."""
        job = self.job
        window = job.config.window
        rules = build_token_rules(job.input_map.word_rows, job.tables.keep_probabilities)
        words, thresholds = rules[job.corpus.ids].T.tolist()
        bits = [compute_random_bits(seed, position) for position in range(len(words))]
        positions = []
        contexts = []
        for start, stop in itertools.pairwise(job.corpus.offsets.tolist()):
            first = len(positions)
            positions += [i for i in range(start, stop) if bits[i] >> 33 < thresholds[i]]
            for center in range(first, len(positions)):
                shrinkage = bits[positions[center]] % 2**32 * window >> 32
                radius = window - shrinkage * job.config.shrink_windows
                tokens = range(first, len(positions))
                contexts.append([i for i in tokens if 0 < abs(i - center) <= radius])
        return positions, [words[position] for position in positions], contexts

    def list_input_rows(self, word):
        mapping = self.job.input_map.input_rows
        if mapping is None:
            return [word]
        return list(mapping.rows[mapping.offsets[word] : mapping.offsets[word + 1]])

    def train_batch(self, words, contexts, centers, seeds):
        """A token's input is a copy while the token is within `max_radius` of the center."""
        radius = self.plan.max_radius
        copies = {}
        for center, seed in zip(centers, seeds, strict=False):
            for token in range(max(0, center - radius), min(len(words), center + radius + 1)):
                if token not in copies:
                    vector = self.inputs[self.list_input_rows(words[token])].mean(axis=0)
                    copies[token] = vector, vector.copy()
            if vectors := [copies[token][0] for token in contexts[center]]:
                train = self.train_skip_gram if self.job.config.sg else self.train_cbow
                train(words[center], vectors, seed)
            for token in [i for i in copies if i <= center - radius or center == centers[-1]]:
                current, initial = copies.pop(token)
                for row in set(self.list_input_rows(words[token])):
                    self.inputs[row] += self.input_scales[row] * (current - initial)

    def list_outputs(self, word, seed):
        """Returns each output's row and sign. A negative that equals the word has sign 0."""
        tables = self.job.tables
        outputs = []
        if tables.tree:
            nodes, branches = np.array(tables.tree.path(word), int)
            first_node = len(self.outputs) - len(tables.counts)
            outputs += zip(first_node + nodes, 1 - 2 * branches, strict=True)
        if count := self.job.config.negative:
            negatives = tables.noise_sampler.draw_indices(seed, count + 1)[1:]
            outputs += [(word, 1), *((row, -int(row != word)) for row in negatives)]
        return outputs

    def train_outputs(self, outputs, inputs, results):
        for first in range(0, len(outputs), self.block_size):
            rows, signs = np.array(outputs[first : first + self.block_size]).T
            initial = self.outputs[rows]
            current = initial.copy()
            for vector, result in zip(inputs, results, strict=True):
                margins = signs * (current @ vector)
                self.loss += np.logaddexp(0, -margins) @ np.abs(signs)
                penalties = np.maximum(1, -margins / 6) ** 2
                gradients = self.rate * signs / (1 + np.exp(margins)) / penalties
                delta = gradients @ current
                current += np.outer(gradients, vector)
                result += delta
            np.add.at(self.outputs, rows, self.output_scales[rows, None] * (current - initial))

    def train_skip_gram(self, word, vectors, seed):
        self.term_count += len(vectors)
        for start in range(0, len(vectors), self.plan.group_size):
            group = vectors[start : start + self.plan.group_size]
            outputs = self.list_outputs(word, compute_random_bits(seed, start))
            self.train_outputs(outputs, group, group)

    def train_cbow(self, word, vectors, seed):
        self.term_count += 1
        is_mean = self.job.config.cbow_mean
        hidden = np.sum(vectors, axis=0) / (len(vectors) if is_mean else 1)
        delta = np.zeros_like(hidden)
        self.train_outputs(self.list_outputs(word, compute_random_bits(seed, 0)), [hidden], [delta])
        for vector in vectors:
            vector += delta / (1 if is_mean else len(vectors))


def train_glove_records(config, words, contexts, locks, records):
    """AdaGrad on (id_count, 2, vector_size + 1) parameters. Returns the summed cost."""
    cost = 0
    for row, column, count in records:
        word = words[row, 0].copy()
        context = contexts[column, 0].copy()
        error = word[:-1] @ context[:-1] + word[-1] + context[-1] - np.log(count)
        weight = min(1, (count / config.x_max) ** config.alpha)
        cost += weight * error**2 / 2
        curvature = context**2 / np.sqrt(words[row, 1]) + word**2 / np.sqrt(contexts[column, 1])
        gain = config.learning_rate * weight * curvature[:-1].sum()
        scale = weight * error / (np.clip(gain, 1, 4) if abs(weight * error) > 2 else 1)
        for (values, sums), other in (
            (words[row], context[:-1] * locks[row]),
            (contexts[column], word[:-1] * locks[column]),
        ):
            gradient = np.clip(scale * other, -config.grad_clip, config.grad_clip)
            step = np.append(config.learning_rate * gradient, weight * error)
            values -= step / np.sqrt(sums)
            sums += step**2
    return cost
