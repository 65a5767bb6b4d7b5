/* The quick look that every searched entry gets: alike descriptors that agree on one turn. */
#pragma once
#include "entry.h"

#define CHANCE_LIKENESS 50 /* what the most alike minutia of another finger often reaches */

typedef uint8_t Lanes __attribute__((vector_size(LANES)));

/* The likeness, from -126 to 126, of one code with LANES minutiae of the probe: one load for each nibble. */
KERNEL void liken(const uint8_t table[NIBBLES][16][LANES], const uint8_t *code, int8_t *likeness) {
    Lanes low = {0}, high = {0};
#pragma GCC unroll 16
    for (int i = 0; i < CODE_BYTES; i++) {
        size_t byte = code[i];
        low += *(const Lanes *)table[2 * i][byte & 15];
        high += *(const Lanes *)table[2 * i + 1][byte >> 4];
    }
    low += high;
    memcpy(likeness, &low, LANES);
}

/* Only the probe's best LANES minutiae take part: more double the time, and shortlist no more mates. */
KERNEL float screen(const Prepared *probe, const uint8_t *bytes) {
    Entry entry = open_entry(bytes);
    int8_t best[LANES], likeness[LANES];
    uint8_t angle[LANES] = {0};
    int votes[16] = {0}; /* for each sixteenth of a turn between the prints */
    memset(best, CHANCE_LIKENESS, LANES);
    for (int j = 0; j < entry.count; j++) {
        uint8_t its_angle = entry.points[j].angle;
        liken(probe->table[0], entry.codes + j * CODE_BYTES, likeness);
        for (int i = 0; i < LANES; i++) {
            uint8_t better = -(likeness[i] > best[i]);
            angle[i] = (its_angle & better) | (angle[i] & ~better);
            best[i] = likeness[i] > best[i] ? likeness[i] : best[i];
        }
    }
    for (int i = 0; i < LANES; i++) {
        int excess = best[i] - CHANCE_LIKENESS;
        votes[(uint8_t)(angle[i] - probe->minutiae.angle[i]) >> 4] += excess * excess;
    }
    int peak = 0;
    for (int turn = 0; turn < 16; turn++) {
        int near = votes[turn] + votes[(turn + 1) & 15];
        peak = near > peak ? near : peak;
    }
    return peak / sqrtf(entry.count + 10); /* more minutiae find more by chance */
}
