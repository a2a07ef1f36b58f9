/* One nonzero count. With 2^b bands, id i is index i div 2^b of band i mod 2^b. A tile is
 * the records of one row band and one column band, sorted by row and then column. */
#ifndef FW_RECORD_H
#define FW_RECORD_H

#include "platform.h"

typedef struct {
    uint16_t column, row; /* indices within their bands */
    float value;
} fw_record;

#endif
