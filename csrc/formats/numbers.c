#include "formats/numbers.h"

#define TEN_POWERS(tens) \
    1e##tens##0, 1e##tens##1, 1e##tens##2, 1e##tens##3, 1e##tens##4, \
    1e##tens##5, 1e##tens##6, 1e##tens##7, 1e##tens##8, 1e##tens##9
static const double POWERS_OF_TEN[] = {TEN_POWERS(0), TEN_POWERS(1), TEN_POWERS(2),
                                       TEN_POWERS(3), TEN_POWERS(4), TEN_POWERS(5)};
#define MAX_POWER 59

/* Powers up to 10^22 are exact, so one division or product rounds correctly (Clinger 1990). */
FW_INLINE double scale_by_power_of_ten(double value, int64_t power) {
    for (; power < -MAX_POWER; power += MAX_POWER) value /= POWERS_OF_TEN[MAX_POWER];
    for (; power > MAX_POWER; power -= MAX_POWER) value *= POWERS_OF_TEN[MAX_POWER];
    return power < 0 ? value / POWERS_OF_TEN[-power] : value * POWERS_OF_TEN[power];
}

FW_INLINE int is_digit(char byte) { return (unsigned char)(byte - '0') < 10; }

const char *fw_parse_number(const char *text, double *value) {
    static const double signs[] = {1.0, -1.0};
    const uint64_t max_digits = 1000000000000000000ull;
    const int is_negative = *text == '-';
    text += is_negative | (*text == '+');
    const char *start = text;
    uint64_t digits = 0;
    int64_t power = 0;
    for (; is_digit(*text); text++) {
        if (digits < max_digits) digits = 10 * digits + (uint64_t)(*text - '0');
        else power++;
    }
    if (*text == '.')
        for (text++, start++; is_digit(*text); text++)
            if (digits < max_digits) {
                digits = 10 * digits + (uint64_t)(*text - '0');
                power--;
            }
    if (text == start) return NULL;
    if ((*text | 0x20) == 'e') {
        const int is_exponent_negative = *++text == '-';
        text += is_exponent_negative | (*text == '+');
        if (!is_digit(*text)) return NULL;
        int64_t exponent = 0;
        for (; is_digit(*text); text++) exponent = FW_MIN(10 * exponent + (*text - '0'), 9999);
        power += is_exponent_negative ? -exponent : exponent;
    }
    *value = signs[is_negative] * scale_by_power_of_ten((double)digits, power);
    return text;
}

/* The nine leading digits of a positive float, with as many of the last three zero as still
 * round-trip. The value is digits * 10^(*exponent - 8). */
FW_INLINE uint32_t round_to_digits(float value, int *exponent) {
    const double exact = value;
    uint64_t bits;
    uint32_t float_bits;
    float predecessor;
    memcpy(&bits, &exact, sizeof bits);
    memcpy(&float_bits, &value, sizeof float_bits);
    float_bits--;
    memcpy(&predecessor, &float_bits, sizeof predecessor);

    /* floor(log10(2) * the binary exponent), with 1233 / 4096 for log10(2): exact or one too low. */
    int decimal = ((int)(bits >> 52) - 1023 + 4096) * 1233 / 4096 - 1233;
    decimal += exact * scale_by_power_of_ten(1.0, 8 - decimal) >= 1e9;
    const double scale = scale_by_power_of_ten(1.0, 8 - decimal), scaled = exact * scale;
    const double tolerance = (exact - predecessor) * scale * 0.4999999;
    uint32_t digits = (uint32_t)(scaled + 0.5);
    FW_UNROLL
    for (uint32_t unit = 10; unit <= 1000; unit *= 10) {
        const uint32_t rounded = ((uint32_t)scaled + unit / 2) / unit * unit;
        const uint32_t fits = 0u - (fabs(rounded - scaled) < tolerance);
        digits = (rounded & fits) | (digits & ~fits);
    }
    *exponent = decimal + (digits >= 1000000000);
    return digits >= 1000000000 ? 100000000 : digits;
}

char *fw_format_float(float value, char *text) {
    *text = '-';
    text += signbit(value) != 0;
    if (value == 0) return (char *)memcpy(text, "0.0", 3) + 3;
    int exponent;
    uint32_t digits = round_to_digits(fabsf(value), &exponent);
    const int is_fraction = -4 <= exponent && exponent < 0;
    const int integer_length = 0 <= exponent && exponent < 8 ? exponent + 1 : 1;
    memcpy(text, "0.000", 5);
    char *first = text + (is_fraction ? 1 - exponent : 1);
    int length = 9, is_trailing = 1;
    FW_UNROLL
    for (int i = 8; i >= 0; i--, digits /= 10) {
        first[i] = (char)('0' + digits % 10);
        is_trailing &= digits % 10 == 0;
        length -= is_trailing;
    }
    if (is_fraction) return first + length;

    memmove(text, first, (size_t)integer_length);
    text[integer_length] = '.';
    text = first + FW_MAX(length, integer_length + 1);
    if (integer_length == exponent + 1) return text;
    *text++ = 'e';
    *text++ = exponent < 0 ? '-' : '+';
    exponent = exponent < 0 ? -exponent : exponent;
    *text++ = (char)('0' + exponent / 10);
    *text++ = (char)('0' + exponent % 10);
    return text;
}
