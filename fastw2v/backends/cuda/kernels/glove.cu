/* GloVe, with the cost and the AdaGrad step of csrc/glove/glove_kernel.h.
 *
 * A warp trains a run of consecutive records. They are sorted by word, so a word's parameters stay
 * in registers from one record to the next. Deltas return by atomic adds: plain stores would lose
 * most updates of the frequent words.
 */

constexpr float LARGE_ERROR = 2.0f;
constexpr float MAX_DAMPING = 4.0f;

struct alignas(8) Record {
    unsigned short column; /* indices within their bands */
    unsigned short row;
    float value;
};

/* Records of one tile. */
struct Range {
    int64 first_run;
    int64 first_record;
    int64 record_count;
    int64 first_word; /* the first row of the tile's band */
    int64 first_context;
};

struct Embedding {
    float4 *rows;       /* (row_count, 2, stride): a vector, then its AdaGrad sums */
    float2 *biases;     /* (row_count): a bias and its AdaGrad sum */
    const float *locks; /* (row_count): a factor on the vector's gradient, or null for all 1 */
};

/* `_ARGUMENTS` in glove.py has the same fields. */
struct Arguments {
    Embedding words;
    Embedding contexts;
    const Record *records;
    const Range *ranges; /* (range_count) */
    double *cost;
    int64 run_count;
    int64 run_multiplier; /* Step i trains run (i * run_multiplier + run_offset) % run_count. */
    int64 run_offset;
    int range_count;
    int run_length;
    int record_stride;
    int stride;
    float learning_rate;
    float log_x_max;
    float exponent;
    float max_step;
};

/* The parameters of one word or context. Only lane 0 has the bias. */
struct Parameters {
    Row vector;
    Row sums;
    float2 bias;
    float lock;

    DEVICE void load(const Embedding &embedding, int64 index, int stride) {
        vector = load_row(embedding.rows + 2 * index * stride);
        sums = load_row(embedding.rows + (2 * index + 1) * stride, 1);
        bias = get_lane() == 0 ? __ldcg(embedding.biases + index) : make_float2(0, 1);
        lock = embedding.locks ? embedding.locks[index] : 1;
    }

    /* Adds the change since `initial` to the embedding. A frozen vector is never written. */
    DEVICE void flush(const Parameters &initial, const Embedding &embedding, int64 index,
                      int stride) {
        if (lock != 0) {
            add_scaled(vector, -1, initial.vector);
            add_scaled(sums, -1, initial.sums);
            add_to_row(embedding.rows + 2 * index * stride, 1, vector);
            add_to_row(embedding.rows + (2 * index + 1) * stride, 1, sums);
        }
        if (get_lane() == 0) {
            atomicAdd(&embedding.biases[index].x, bias.x - initial.bias.x);
            atomicAdd(&embedding.biases[index].y, bias.y - initial.bias.y);
        }
    }
};

DEVICE void apply_adagrad(float &value, float &sum, float step) {
    value -= step * rsqrtf(sum);
    sum += step * step;
}

DEVICE void update_vector(Parameters &parameters, float scale, const Row &other, float max_step) {
    const auto clip = [=](float x) { return fminf(max_step, fmaxf(-max_step, scale * x)); };
    FOR_EACH_PART {
        float4 &value = parameters.vector.parts[part];
        float4 &sum = parameters.sums.parts[part];
        apply_adagrad(value.x, sum.x, clip(other.parts[part].x));
        apply_adagrad(value.y, sum.y, clip(other.parts[part].y));
        apply_adagrad(value.z, sum.z, clip(other.parts[part].z));
        apply_adagrad(value.w, sum.w, clip(other.parts[part].w));
    }
}

/* Returns this lane's terms of the sum of vector^2 / sqrt(sums). */
DEVICE float compute_partial_gain(const Row &vector, const Row &sums) {
    float gain = 0;
    FOR_EACH_PART {
        const float4 x = vector.parts[part];
        const float4 sum = sums.parts[part];
        gain += x.x * x.x * rsqrtf(sum.x) + x.y * x.y * rsqrtf(sum.y);
        gain += x.z * x.z * rsqrtf(sum.z) + x.w * x.w * rsqrtf(sum.w);
    }
    return gain;
}

/* Returns the record's cost. */
DEVICE float train_record(const Arguments &args, Parameters &word, Parameters &context,
                          float count) {
    const float log_count = __logf(fmaxf(1e-30f, count));
    const float log_weight = args.exponent * (log_count - args.log_x_max);
    const float weight = __expf(fmaxf(-30.0f, fminf(0.0f, log_weight)));
    const float partial_dot = compute_partial_dot(word.vector, context.vector);
    const float error = sum_over_warp(partial_dot + word.bias.x + context.bias.x) - log_count;
    const float weighted_error = weight * error;
    float scale = args.learning_rate * weighted_error;
    if (fabsf(weighted_error) > LARGE_ERROR) {
        const float gain = sum_over_warp(compute_partial_gain(context.vector, word.sums) +
                                         compute_partial_gain(word.vector, context.sums));
        scale /= fminf(MAX_DAMPING, fmaxf(1.0f, args.learning_rate * weight * gain));
    }
    const Row old_word = word.vector;
    update_vector(word, scale * word.lock, context.vector, args.max_step);
    update_vector(context, scale * context.lock, old_word, args.max_step);
    const float bias_step = get_lane() == 0 ? weighted_error : 0;
    apply_adagrad(word.bias.x, word.bias.y, bias_step);
    apply_adagrad(context.bias.x, context.bias.y, bias_step);
    return weighted_error * error / 2;
}

DEVICE Range find_range(const Arguments &args, int64 run) {
    int low = 0;
    int high = args.range_count - 1;
    while (low < high) {
        const int middle = (low + high + 1) / 2;
        if (args.ranges[middle].first_run <= run) low = middle;
        else high = middle - 1;
    }
    return args.ranges[low];
}

/* Returns the run's cost. */
DEVICE float train_run(const Arguments &args, int64 run) {
    const Range range = find_range(args, run);
    const int64 start = (run - range.first_run) * args.run_length;
    const int length = min((int64)args.run_length, range.record_count - start);
    const Record *records = args.records + range.first_record + start * args.record_stride;
    float cost = 0;
    for (int i = 0; i < length;) {
        const int row = records[i * args.record_stride].row;
        Parameters word;
        word.load(args.words, range.first_word + row, args.stride);
        const Parameters initial_word = word;
        for (; i < length && records[i * args.record_stride].row == row; i++) {
            const Record record = records[i * args.record_stride];
            const int64 column = range.first_context + record.column;
            Parameters context;
            context.load(args.contexts, column, args.stride);
            const Parameters initial_context = context;
            cost += train_record(args, word, context, record.value);
            context.flush(initial_context, args.contexts, column, args.stride);
        }
        word.flush(initial_word, args.words, range.first_word + row, args.stride);
    }
    return cost;
}

extern "C" __global__ void __launch_bounds__(WARP_SIZE) train(const Arguments args) {
    double cost = 0;
    for (int64 step = blockIdx.x; step < args.run_count; step += gridDim.x)
        cost += train_run(args, (step * args.run_multiplier + args.run_offset) % args.run_count);
    if (get_lane() == 0) atomicAdd(args.cost, cost);
}
