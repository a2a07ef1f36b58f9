/* Rows to prefetch. A burst of prefetches fills the processor's miss buffers and stalls it, so
 * rows are queued, and the arithmetic loops issue a few of them per iteration. */

#define QUEUE_CAPACITY 2048
#define LINES_PER_ITERATION 4

typedef struct {
    const float *rows[QUEUE_CAPACITY]; /* a ring buffer: overflow only loses prefetches */
    uint32_t head;
    uint32_t tail;
    uint32_t rows_per_issue;
    uint32_t issue_count; /* since the last call of adjust_issue_rate, as is the next */
    uint32_t initial_tail;
    int64_t last_offset;  /* in bytes: of the iteration that ends on a row's last float */
    int is_read_only;     /* A write prefetch would take the lines from other readers. */
} prefetch_queue;

static void initialize_queue(prefetch_queue *queue, int64_t vector_size) {
    const int64_t last_float_offset = (vector_size - 1) * (int64_t)sizeof(float);
    queue->last_offset = FW_MAX(0, last_float_offset - (LINES_PER_ITERATION - 1) * FW_LINE_BYTES);
}

/* Takes and returns queue->tail, so that a loop can keep it in a register. Branchless. */
FW_INLINE uint32_t enqueue_row(prefetch_queue *queue, uint32_t tail, const float *row,
                               int is_needed) {
    queue->rows[tail % QUEUE_CAPACITY] = row;
    return tail + (uint32_t)is_needed;
}

FW_INLINE void prefetch_lines(uintptr_t address, const int is_read_only) {
    FW_UNROLL
    for (int line = 0; line < LINES_PER_ITERATION; line++) {
        if (is_read_only) fw_prefetch_read((const char *)address + line * FW_LINE_BYTES);
        else fw_prefetch((const char *)address + line * FW_LINE_BYTES);
    }
}

FW_INLINE void prefetch_all_lines(const prefetch_queue *queue, const float *row,
                                  const int is_read_only) {
    const uintptr_t last_address = (uintptr_t)row + (uintptr_t)queue->last_offset;
    for (uintptr_t address = (uintptr_t)row; address < last_address;
         address += LINES_PER_ITERATION * FW_LINE_BYTES)
        prefetch_lines(address, is_read_only);
    prefetch_lines(last_address, is_read_only);
}

FW_INLINE void issue_row(const prefetch_queue *queue, const float *row) {
    if (queue->is_read_only) prefetch_all_lines(queue, row, 1);
    else prefetch_all_lines(queue, row, 0);
}

FW_INLINE void issue_rows(prefetch_queue *queue, uint32_t max_row_count) {
    const uint32_t stop = queue->head + FW_MIN(max_row_count, queue->tail - queue->head);
    for (uint32_t head = queue->head; head != stop; head++)
        issue_row(queue, queue->rows[head % QUEUE_CAPACITY]);
    queue->head = stop;
}

FW_INLINE void issue_prefetches(prefetch_queue *queue) {
    queue->issue_count++;
    issue_rows(queue, queue->rows_per_issue);
}

/* Matches the issue rate to the rate at which rows were queued since the last call. */
static void adjust_issue_rate(prefetch_queue *queue) {
    queue->rows_per_issue = (queue->tail - queue->initial_tail) / (queue->issue_count + 1) + 1;
    queue->issue_count = 0;
    queue->initial_tail = queue->tail;
}
