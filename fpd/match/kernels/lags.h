/* Compares two prints ridge by ridge, once the warp has laid one on the other.
 *
 * A cell's lag is how far the entry's ridges lie from the probe's there, in 256ths of a period. For one finger
 * it is near 0 where the warp is exact, and drifts slowly where it is not. Two fingers may share a flow and
 * some minutiae, but not the places of their ridges.
 */
#pragma once
#include "warp.h"

#define LEAST_LAG_WEIGHT .03f

enum {
    SPANS = 3, /* lags are compared 1, 2 and 4 cells apart */
    LAG_MARGIN = 1 << (SPANS - 1),
    LAG_SIDE = MAX_SIDE_CELLS + 2 * LAG_MARGIN,
};

/* Of angles that are 0 for one finger: their weight, and their weighted sums by a wide and a narrow measure. */
typedef struct {
    float weight, roughly, closely;
} Agreement;

/* In the order of scoring.AGREEMENTS. */
typedef struct {
    Agreement everywhere, anchored, spans[SPANS], bends;
    float squares, spirals; /* round a minutia that only one print has, the lag gains a whole period */
} RidgeEvidence;

typedef struct {
    float weight;
    uint8_t lag, orientation; /* the probe's, in 256ths of a turn */
} Lag;

KERNEL void agree(Agreement *sums, float weight, int angle) {
    float cosine = COS[angle & 255], peak = (1 + cosine) / 2;
    peak *= peak, peak *= peak, peak *= peak; /* a half at a tenth of a period */
    sums->weight += weight, sums->roughly += weight * cosine, sums->closely += weight * peak;
}

/* Where the orientation jumps by a half turn, the lag runs backwards. */
KERNEL int seen_from(const Lag *here, const Lag *there) {
    return COS[(here->orientation - there->orientation) & 255] < 0 ? -there->lag : there->lag;
}

/* The lag as a vector, whose length falls where the entry is unclear or its cells disagree. */
KERNEL void find_lag(const Entry *entry, const Corners *at, float dx, float dy, int phase, float *x, float *y) {
    *x = *y = 0;
    for (int k = 0; k < 4; k++) {
        Cell cell = entry->cells[at->index[k]];
        float along_x = COS[cell_orientation(cell) / 2], along_y = SIN[cell_orientation(cell) / 2];
        int theirs = cell.phase + (int)(cell_phase_per_px(cell) * (at->y[k] * along_x - at->x[k] * along_y));
        int lag = (along_x * dx + along_y * dy < 0 ? -theirs : theirs) - phase;
        float share = at->share[k] * cell_clarity(cell);
        *x += share * COS[lag & 255], *y += share * SIN[lag & 255];
    }
}

/* The angle of a vector that is not 0, in 256ths of a turn and to within one. It rounds alike everywhere. */
KERNEL int angle_of(float x, float y) {
    float slope = least(fabsf(x), fabsf(y)) / most(fabsf(x), fabsf(y));
    int angle = slope * (32 + 11.1f * (1 - slope)) + .5f;
    angle = fabsf(y) > fabsf(x) ? 64 - angle : angle;
    angle = x < 0 ? 128 - angle : angle;
    return y < 0 ? -angle : angle;
}

KERNEL void weigh_neighbours(const Lag *here, RidgeEvidence *out) {
    for (int step = 1; step <= LAG_SIDE; step += LAG_SIDE - 1) { /* right, then down */
        for (int span = 0; span < SPANS; span++) {
            const Lag *there = here + (step << span);
            agree(&out->spans[span], least(here->weight, there->weight), seen_from(here, there) - here->lag);
        }
        const Lag *before = here - step, *after = here + step;
        float weight = least(here->weight, least(before->weight, after->weight));
        agree(&out->bends, weight, seen_from(here, before) + seen_from(here, after) - 2 * here->lag);
    }
    const Lag *square[4] = {here + 1, here + LAG_SIDE + 1, here + LAG_SIDE, here};
    float weight = 1;
    int last = here->lag, gained = 0;
    for (int k = 0; k < 4; k++) {
        int lag = seen_from(here, square[k]);
        gained += (int8_t)(lag - last), last = lag, weight = least(weight, square[k]->weight);
    }
    out->squares += weight, out->spirals += weight * (gained != 0);
}

KERNEL void weigh_ridges(const Skin *skin, const Moved *moved, const Entry *entry, RidgeEvidence *out) {
    Lag lags[LAG_SIDE][LAG_SIDE] = {0}, *overlap[MAX_CELLS];
    float anchored[MAX_CELLS], in_step = 0;
    int count = 0;
    for (int c = 0; c < skin->count; c++) {
        Corners at;
        float x, y;
        if (!find_corners(entry, moved->x[c], moved->y[c], &at)) continue;
        find_lag(entry, &at, moved->dx[c], moved->dy[c], skin->phase[c], &x, &y);
        float weight = sqrtf(x * x + y * y) * skin->clarity[c];
        if (weight < LEAST_LAG_WEIGHT) continue;
        overlap[count] = &lags[skin->row[c] + LAG_MARGIN][skin->column[c] + LAG_MARGIN];
        *overlap[count] = (Lag){weight, angle_of(x, y), skin->orientation[c]};
        anchored[count++] = moved->anchored[c];
        in_step += x * skin->clarity[c] * moved->anchored[c];
    }
    int inverted = in_step < 0 ? 128 : 0; /* one of the scanners may show ridges light */
    for (int k = 0; k < count; k++) {
        agree(&out->everywhere, overlap[k]->weight, overlap[k]->lag + inverted);
        agree(&out->anchored, overlap[k]->weight * anchored[k], overlap[k]->lag + inverted);
        weigh_neighbours(overlap[k], out);
    }
}
