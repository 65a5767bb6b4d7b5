/* Which of the index's lists lie nearest to each minutia of a probe. */
#pragma once
#include "screen.h"

enum { BANDS = 256, BAND = LISTS / BANDS };

/* For each lane, a likeness that at least `wanted` lists exceed, and seldom many more. */
KERNEL void lower_bounds(const int8_t band_best[BANDS][LANES], int wanted, int8_t *bounds) {
    memset(bounds, INT8_MIN, LANES);
    for (int step = 128; step; step /= 2) {
        int8_t tried[LANES];
        uint16_t above[LANES] = {0};
        for (int i = 0; i < LANES; i++) tried[i] = bounds[i] + step;
        for (int band = 0; band < BANDS; band++)
            for (int i = 0; i < LANES; i++) above[i] += band_best[band][i] > tried[i];
        for (int i = 0; i < LANES; i++) bounds[i] = above[i] >= wanted ? tried[i] : bounds[i];
    }
}

/* `lists` gets `wanted` numbers for each minutia, the most alike centroid's first. Of equals the earlier wins. */
KERNEL void nearest(const Prepared *probe, const uint8_t *centroids, int wanted, uint16_t *lists) {
    int8_t likeness[LISTS][LANES];
    for (int first = 0; first < probe->minutiae.count; first += LANES) {
        int8_t band_best[BANDS][LANES], bounds[LANES];
        for (int band = 0; band < BANDS; band++) {
            int8_t best[LANES], one[LANES];
            memset(best, INT8_MIN, LANES);
            for (int list = band * BAND; list < (band + 1) * BAND; list++) {
                liken(probe->table[first / LANES], centroids + list * CODE_BYTES, one);
                for (int i = 0; i < LANES; i++) best[i] = one[i] > best[i] ? one[i] : best[i];
                memcpy(likeness[list], one, LANES);
            }
            memcpy(band_best[band], best, LANES);
        }
        lower_bounds(band_best, wanted, bounds);
        int8_t kept[LANES][MAX_READ];
        int counts[LANES] = {0};
        for (int i = probe->minutiae.count - first; i < LANES; i++) bounds[i] = INT8_MAX;
        for (int list = 0; list < LISTS; list++) {
            uint8_t better[LANES];
            for (int i = 0; i < LANES; i++) better[i] = likeness[list][i] > bounds[i];
            for (int lane = 0; lane < LANES; lane += 8) { /* few are better, so eight are tested at once */
                uint64_t eight;
                memcpy(&eight, better + lane, 8);
                for (; eight; eight &= eight - 1) {
                    int i = lane + __builtin_ctzll(eight) / 8;
                    int place = counts[i] < wanted ? counts[i]++ : wanted - 1;
                    uint16_t *its_lists = lists + (first + i) * wanted;
                    for (; place && kept[i][place - 1] < likeness[list][i]; place--)
                        kept[i][place] = kept[i][place - 1], its_lists[place] = its_lists[place - 1];
                    kept[i][place] = likeness[list][i], its_lists[place] = list;
                    if (counts[i] == wanted) bounds[i] = kept[i][wanted - 1];
                }
            }
        }
    }
}
