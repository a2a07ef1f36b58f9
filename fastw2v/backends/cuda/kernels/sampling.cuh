/* word2vec's arguments, subsampling, windows and negatives.
 *
 * Subsampling uses the same random bits as csrc/word2vec/word2vec.c, so both devices keep the same
 * tokens.
 */

struct Token {
    int word;
    int sentence;
    int first; /* The window is tokens[first..last], which includes this token. */
    int last;
};

struct Totals {
    double loss;
    uint64 term_count;
    uint64 next_batch;
};

/* `_ARGUMENTS` in word2vec.py has the same fields. */
struct Arguments {
    float4 *inputs;                /* (input_count, ROW_WIDTH) */
    float4 *outputs;               /* (output_count, output_stride): words, then tree nodes */
    const float *input_scales;     /* (input_count): damping times the lock factor */
    const float *output_scales;    /* (output_count): damping */
    const int64 *input_offsets;    /* (word_count + 1), or null if word w has input row w */
    const int *input_rows;
    const uint2 *rules;            /* (rule_count): an id's word, and 2^31 * its keep probability */
    const uint2 *noise;            /* (word_count): the alias table's threshold and alias */
    const int64 *path_offsets;     /* (word_count + 1), or null without hierarchical softmax */
    const unsigned *paths;         /* 2 * node + branch */
    const int *ids;                /* the corpus positions [span_start, span_stop) */
    const int64 *sentence_offsets; /* (sentence_count + 1): the sentences that overlap the span */
    const int64 *batch_starts;     /* (batch_count) */
    Token *tokens;                 /* (warp_count, batch_length + 2 * max_radius) */
    float4 *rings;                 /* (warp_count, 2 * max_radius + 1, 2, ROW_WIDTH), or null */
    Totals *totals;
    int64 span_start;
    int64 span_stop;
    int64 sentence_count;
    uint64 seed;
    int rule_count;
    int word_count;
    int first_node_row;
    int output_stride;
    int batch_count;
    int batch_length;
    int window;
    int max_radius; /* min(window, longest sentence) */
    int shrink_windows;
    int cbow_mean;
    int negative;
    int group_size; /* skip-gram's contexts that share a set of negatives */
    float learning_rate;
    float learning_rate_slope; /* per batch */
};

/* Output number `index` of SplitMix64. */
DEVICE uint64 compute_random_bits(uint64 seed, uint64 index) {
    uint64 z = seed + (index + 1) * 0x9E3779B97F4A7C15ull;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
    return z ^ (z >> 31);
}

DEVICE int draw_negative(const Arguments &args, uint64 bits) {
    const unsigned slot = __umulhi((unsigned)(bits >> 32), args.word_count);
    const uint2 entry = args.noise[slot];
    return (unsigned)bits < entry.x ? slot : entry.y;
}

/* Returns the last of the sentences low..high that starts at or before `position`. */
DEVICE int64 find_sentence(const Arguments &args, int64 position, int64 low, int64 high) {
    while (low < high) {
        const int64 middle = (low + high + 1) / 2;
        if (args.sentence_offsets[middle] <= position) low = middle;
        else high = middle - 1;
    }
    return low;
}

/* The tokens of a batch that subsampling keeps. The centers are tokens[0..center_count - 1], and
 * their contexts extend over tokens[first..last]. */
struct Batch {
    Token *tokens;
    int64 first_sentence;
    int64 last_sentence;
    int center_count;
    int first;
    int last;
};

/* Scans `length` positions from `start` in `direction`, and writes up to `limit` kept tokens from
 * `output` on, in the same direction. Returns their count. `Token::last` receives the radius. */
DEVICE int collect_tokens(const Arguments &args, const Batch &batch, int64 start, int64 length,
                          int direction, int limit, Token *output) {
    int count = 0;
    for (int64 scanned = 0; scanned < length && count < limit; scanned += WARP_SIZE) {
        const int64 position = start + direction * (scanned + get_lane());
        const uint64 bits = compute_random_bits(args.seed, position);
        uint2 rule = make_uint2(0, 0);
        if (scanned + get_lane() < length) {
            const unsigned id = args.ids[position - args.span_start];
            if (id < (unsigned)args.rule_count) rule = args.rules[id];
        }
        const bool is_kept = (bits >> 33) < rule.y;
        const unsigned kept_lanes = __ballot_sync(ALL_LANES, is_kept);
        const int index = count + __popc(kept_lanes & ((1u << get_lane()) - 1));
        if (is_kept && index < limit) {
            const unsigned shrink_range = args.shrink_windows ? args.window : 0;
            Token &token = output[direction * index];
            token.word = rule.x;
            token.sentence =
                find_sentence(args, position, batch.first_sentence, batch.last_sentence);
            token.last = args.window - __umulhi((unsigned)bits, shrink_range);
        }
        count += __popc(kept_lanes);
    }
    return min(count, limit);
}

DEVICE Batch sample_batch(const Arguments &args, int64 start) {
    const int64 stop = min(start + args.batch_length, args.span_stop);
    const int radius = args.max_radius;
    Batch batch;
    batch.tokens = args.tokens + blockIdx.x * (args.batch_length + 2ll * radius) + radius;
    batch.first_sentence = find_sentence(args, start, 0, args.sentence_count - 1);
    batch.last_sentence =
        find_sentence(args, stop - 1, batch.first_sentence, args.sentence_count - 1);
    const int64 context_start = max(args.sentence_offsets[batch.first_sentence], args.span_start);
    const int64 context_stop = min(args.sentence_offsets[batch.last_sentence + 1], args.span_stop);

    Token *tokens = batch.tokens;
    __syncwarp(); /* Other lanes may still read the previous batch. */
    const int count = collect_tokens(args, batch, start, stop - start, 1, stop - start, tokens);
    batch.center_count = count;
    batch.first =
        -collect_tokens(args, batch, start - 1, start - context_start, -1, radius, tokens - 1);
    batch.last = count - 1;
    batch.last += collect_tokens(args, batch, stop, context_stop - stop, 1, radius, tokens + count);
    __syncwarp();
    for (int center = get_lane(); center < count; center += WARP_SIZE) {
        const int sentence = tokens[center].sentence;
        const int center_radius = min(tokens[center].last, radius);
        int first = max(batch.first, center - center_radius);
        int last = min(batch.last, center + center_radius);
        while (tokens[first].sentence != sentence) first++;
        while (tokens[last].sentence != sentence) last--;
        tokens[center].first = first;
        tokens[center].last = last;
    }
    __syncwarp();
    return batch;
}
