/* The SGD step of every word2vec mode, on a block of output rows that stay in registers.
 *
 *     loss = sum over k of -log sigmoid(m_k)       m_k = s_k * x.w_k, and s_k is +1 or -1
 *     g_k  = learning_rate * s_k * sigmoid(-m_k)
 *     x += sum over k of g_k * w_k,  and each w_k += g_k * x
 *
 * As in csrc/word2vec/logistic_step.h, g is scaled by (6 / m)^2 below a margin of -6.
 */

/* Each output takes 8 * PART_COUNT of a lane's 255 registers. */
constexpr int BLOCK_SIZE = PART_COUNT <= 3 ? 6 : PART_COUNT <= 6 ? 2 : 1;
#define FOR_EACH_OUTPUT _Pragma("unroll") for (int k = 0; k < BLOCK_SIZE; k++)

struct Output {
    int row;
    float sign; /* 0 if the output is unused */
};

/* A word's outputs are its tree path, then itself and its negatives. */
struct OutputList {
    const unsigned *path;
    int path_length;
    int length;
    int word;
    uint64 seed;
};

DEVICE Output select_output(const Arguments &args, const OutputList &list, int index) {
    if (index >= list.length) return {0, 0.0f};
    if (index < list.path_length) {
        const unsigned link = list.path[index];
        return {args.first_node_row + (int)(link / 2), link % 2 ? -1.0f : 1.0f};
    }
    if (index == list.path_length) return {list.word, 1.0f};
    const int word = draw_negative(args, compute_random_bits(list.seed, index - list.path_length));
    return {word, word == list.word ? 0.0f : -1.0f};
}

/* Returns g / learning_rate, and adds the output's loss to `loss`. */
DEVICE float compute_gradient(float logit, float sign, float &loss) {
    const float margin = sign * logit;
    const float tail = __expf(-fabsf(margin));
    const float penalty = fmaxf(1.0f, margin * (-1.0f / 6));
    if (sign != 0) loss += __logf(1 + tail) - fminf(margin, 0.0f);
    return __fdividef(sign * (margin > 0 ? tail : 1.0f), (1 + tail) * penalty * penalty);
}

constexpr int LANES_PER_OUTPUT = 4;

/* Sums 8 values over the warp in 9 shuffles. Lanes 4k..4k+3 return the sum of values[k]. */
DEVICE float sum_each_over_warp(float (&values)[8]) {
#pragma unroll
    for (int level = 0; level < 3; level++) {
        const int count = 4 >> level;
        const bool is_upper = get_lane() & (LANES_PER_OUTPUT * count);
#pragma unroll
        for (int k = 0; k < count; k++) {
            const float sent = is_upper ? values[k] : values[k + count];
            const float kept = is_upper ? values[k + count] : values[k];
            values[k] = kept + __shfl_xor_sync(ALL_LANES, sent, LANES_PER_OUTPUT * count);
        }
    }
    values[0] += __shfl_xor_sync(ALL_LANES, values[0], 2);
    return values[0] + __shfl_xor_sync(ALL_LANES, values[0], 1);
}

struct OutputBlock {
    Row rows[BLOCK_SIZE];
    Row initial_rows[BLOCK_SIZE];
    Output output; /* Lanes 4k..4k+3 describe output k. */
    float scale;

    /* Loads the outputs first..first + BLOCK_SIZE - 1 of `list`. */
    DEVICE void load(const Arguments &args, const OutputList &list, int first) {
        const int index = get_lane() / LANES_PER_OUTPUT;
        output = select_output(args, list, index < BLOCK_SIZE ? first + index : list.length);
        scale = args.output_scales[output.row];
        FOR_EACH_OUTPUT {
            const float4 *source = get_pointer(args, k);
            rows[k] = source ? load_row(source) : fill_row(0);
            initial_rows[k] = rows[k];
        }
    }

    /* Trains the rows, and adds the input's update to `result`. Returns a part of the loss. */
    DEVICE float train(const Row &input, Row &result, float learning_rate) {
        float logits[8] = {};
        FOR_EACH_OUTPUT logits[k] = compute_partial_dot(input, rows[k]);
        float loss = 0;
        const float gradient =
            learning_rate * compute_gradient(sum_each_over_warp(logits), output.sign, loss);
        FOR_EACH_OUTPUT {
            const float g = __shfl_sync(ALL_LANES, gradient, LANES_PER_OUTPUT * k);
            add_scaled(result, g, rows[k]);
            add_scaled(rows[k], g, input);
        }
        return loss / LANES_PER_OUTPUT;
    }

    /* Adds the rows' deltas to the matrix. */
    DEVICE void flush(const Arguments &args) {
        FOR_EACH_OUTPUT {
            float4 *destination = get_pointer(args, k);
            const float row_scale = __shfl_sync(ALL_LANES, scale, LANES_PER_OUTPUT * k);
            add_scaled(rows[k], -1, initial_rows[k]);
            if (destination) add_to_row(destination, row_scale, rows[k]);
        }
    }

    /* Returns null if output k is unused. */
    DEVICE float4 *get_pointer(const Arguments &args, int k) const {
        const int own_row = output.sign == 0 ? -1 : output.row;
        const int row = __shfl_sync(ALL_LANES, own_row, LANES_PER_OUTPUT * k);
        return row < 0 ? nullptr : args.outputs + (int64)row * args.output_stride;
    }
};
