/* Skip-gram and CBOW. The host defines SKIP_GRAM as 1 or 0.
 *
 * A warp trains one batch at a time. An input vector is read when its token enters the window, is
 * trained in a ring buffer, and returns its delta by atomic adds when the token leaves.
 */

/* The input vectors of the tokens within max_radius of the center. */
struct Ring {
    float4 *slots; /* (slot_count, 2, ROW_WIDTH): the current value and the initial one */
    int slot_count;
    int center;
    int center_slot;

    DEVICE float4 *get_slot(int token) const {
        int slot = center_slot + token - center;
        if (slot < 0) slot += slot_count;
        if (slot >= slot_count) slot -= slot_count;
        return slots + (int64)slot * 2 * ROW_WIDTH;
    }

    DEVICE void advance() {
        center++;
        center_slot = center_slot + 1 == slot_count ? 0 : center_slot + 1;
    }
};

/* A word's input is the mean of its rows. */
DEVICE void load_input(const Arguments &args, int word, float4 *slot) {
    Row input = fill_row(0);
    if (args.input_offsets) {
        const int64 start = args.input_offsets[word];
        const int64 stop = args.input_offsets[word + 1];
        const float scale = 1.0f / (stop - start);
#pragma unroll 4
        for (int64 i = start; i < stop; i++)
            add_scaled(input, scale, load_row(args.inputs + (int64)args.input_rows[i] * ROW_WIDTH));
    } else {
        input = load_row(args.inputs + (int64)word * ROW_WIDTH);
    }
    store_private_row(slot, input);
    store_private_row(slot + ROW_WIDTH, input);
}

/* Each distinct row, of a sorted list, receives the whole delta. A frozen row is never written. */
DEVICE void flush_input(const Arguments &args, int word, const float4 *slot) {
    Row delta = load_private_row(slot);
    add_scaled(delta, -1, load_private_row(slot + ROW_WIDTH));
    const int64 start = args.input_offsets ? args.input_offsets[word] : 0;
    const int64 stop = args.input_offsets ? args.input_offsets[word + 1] : 1;
    for (int64 i = start; i < stop; i++) {
        const int64 row = args.input_offsets ? args.input_rows[i] : word;
        if (i > start && row == args.input_rows[i - 1]) continue;
        const float scale = args.input_scales[row];
        if (scale != 0) add_to_row(args.inputs + row * ROW_WIDTH, scale, delta);
    }
}

DEVICE OutputList list_outputs(const Arguments &args, int word) {
    OutputList list = {};
    list.word = word;
    if (args.path_offsets) {
        list.path = args.paths + args.path_offsets[word];
        list.path_length = args.path_offsets[word + 1] - args.path_offsets[word];
    }
    list.length = list.path_length + (args.negative ? 1 + args.negative : 0);
    return list;
}

/* Returns the slot of context number `index`, for index in [token.first, token.last). */
DEVICE float4 *get_context(const Ring &ring, int index) {
    return ring.get_slot(index + (index >= ring.center));
}

/* Each context word predicts the center. Returns a part of the loss, as does the next function. */
DEVICE float train_skip_gram(const Arguments &args, const Ring &ring, Token token, uint64 seed,
                             float learning_rate) {
    OutputList list = list_outputs(args, token.word);
    float loss = 0;
    for (int start = token.first; start < token.last; start += args.group_size) {
        const int stop = min(start + args.group_size, token.last);
        list.seed = compute_random_bits(seed, start - token.first);
        for (int first = 0; first < list.length; first += BLOCK_SIZE) {
            OutputBlock block;
            block.load(args, list, first);
            for (int index = start; index < stop; index++) {
                float4 *slot = get_context(ring, index);
                const Row input = load_private_row(slot);
                Row updated = input;
                loss += block.train(input, updated, learning_rate);
                store_private_row(slot, updated);
            }
            block.flush(args);
        }
    }
    return loss;
}

/* As in word2vec.c, a context receives the whole gradient of a mean, or a fraction of a sum's. */
DEVICE float train_cbow(const Arguments &args, const Ring &ring, Token token, uint64 seed,
                        float learning_rate) {
    const float fraction = 1.0f / (token.last - token.first);
    const float context_weight = args.cbow_mean ? fraction : 1;
    Row hidden = fill_row(0);
    for (int index = token.first; index < token.last; index++)
        add_scaled(hidden, context_weight, load_private_row(get_context(ring, index)));

    OutputList list = list_outputs(args, token.word);
    list.seed = compute_random_bits(seed, 0);
    Row delta = fill_row(0);
    float loss = 0;
    for (int first = 0; first < list.length; first += BLOCK_SIZE) {
        OutputBlock block;
        block.load(args, list, first);
        loss += block.train(hidden, delta, learning_rate);
        block.flush(args);
    }
    for (int index = token.first; index < token.last; index++) {
        float4 *slot = get_context(ring, index);
        Row input = load_private_row(slot);
        add_scaled(input, args.cbow_mean ? 1 : fraction, delta);
        store_private_row(slot, input);
    }
    return loss;
}

DEVICE void train_batch(const Arguments &args, int batch_index, float4 *slots) {
    const int64 start = args.batch_starts[batch_index];
    const Batch batch = sample_batch(args, start);
    const float learning_rate = args.learning_rate + batch_index * args.learning_rate_slope;
    Ring ring = {slots, 2 * args.max_radius + 1, 0, 0};
    int loaded_start = batch.first; /* The ring holds tokens[loaded_start..loaded_stop - 1]. */
    int loaded_stop = batch.first;
    float loss = 0;
    uint64 term_count = 0;
    for (; ring.center < batch.center_count; ring.advance()) {
        for (; loaded_stop <= min(batch.last, ring.center + args.max_radius); loaded_stop++)
            load_input(args, batch.tokens[loaded_stop].word, ring.get_slot(loaded_stop));

        const Token token = batch.tokens[ring.center];
        if (token.first < token.last) {
            const uint64 seed = compute_random_bits(~args.seed, start + ring.center);
            loss += SKIP_GRAM ? train_skip_gram(args, ring, token, seed, learning_rate)
                              : train_cbow(args, ring, token, seed, learning_rate);
            term_count += SKIP_GRAM ? token.last - token.first : 1;
        }
        const bool is_last = ring.center + 1 == batch.center_count;
        const int flush_stop = is_last ? loaded_stop : ring.center + 1 - args.max_radius;
        for (; loaded_start < flush_stop; loaded_start++)
            flush_input(args, batch.tokens[loaded_start].word, ring.get_slot(loaded_start));
    }
    loss = sum_over_warp(loss);
    if (get_lane() == 0) {
        atomicAdd(&args.totals->loss, (double)loss);
        atomicAdd(&args.totals->term_count, term_count);
    }
}

extern __shared__ float4 shared_ring[];

/* Up to 128 dimensions, the register limit lets a multiprocessor run 16 warps. */
extern "C" __global__ void __launch_bounds__(WARP_SIZE, PART_COUNT == 1 ? 16 : 8)
train(const Arguments args) {
    const int64 ring_length = (2ll * args.max_radius + 1) * 2 * ROW_WIDTH;
    float4 *slots = args.rings ? args.rings + blockIdx.x * ring_length : shared_ring;
    while (true) {
        int batch_index = 0;
        if (get_lane() == 0) batch_index = atomicAdd(&args.totals->next_batch, 1ull);
        batch_index = __shfl_sync(ALL_LANES, batch_index, 0);
        if (batch_index >= args.batch_count) return;
        train_batch(args, batch_index, slots);
    }
}
