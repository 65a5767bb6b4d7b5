/* Lays the probe's skin on the entry's, by the bending that the pairing found. */
#pragma once
#include "pairing.h"

#define ANCHOR_REACH2 (30.f * 30.f) /* this near a paired minutia, the warp is good to about a pixel */
#define HALF_ANCHORED .4f

/* The probe's cells and their directions, as they fall on the entry. */
typedef struct {
    float x[MAX_CELLS], y[MAX_CELLS], dx[MAX_CELLS], dy[MAX_CELLS];
    float anchored[MAX_CELLS]; /* from 0 far from every paired minutia to 1 among several */
} Moved;

/* Four cells round a place, each with its share. A cell beyond the grid has none. */
typedef struct {
    int index[4];
    float share[4], x[4], y[4]; /* x and y go from its centre to the place */
} Corners;

KERNEL int find_corners(const Entry *entry, float x, float y, Corners *out) {
    x = x / CELL_PX + .5f, y = y / CELL_PX + .5f;
    if (!(x > 0 && y > 0 && x < entry->columns + 1 && y < entry->rows + 1 && entry->rows && entry->columns))
        return 0;
    int right = x, below = y;
    for (int k = 0; k < 4; k++) {
        int column = right - (k & 1), row = below - (k >> 1);
        int inside = (unsigned)column < (unsigned)entry->columns && (unsigned)row < (unsigned)entry->rows;
        out->index[k] = inside * (row * entry->columns + column);
        out->share[k] = inside * (k & 1 ? right + 1 - x : x - right) * (k >> 1 ? below + 1 - y : y - below);
        out->x[k] = (x - column - 1) * CELL_PX, out->y[k] = (y - row - 1) * CELL_PX;
    }
    return 1;
}

KERNEL void warp(const Prepared *probe, const Minutiae *b, const Pairing *pairing, Moved *restrict out) {
    const Minutiae *a = &probe->minutiae;
    const Skin *restrict skin = &probe->skin;
    int seed = pairing->ours[0], mate = pairing->theirs[0], turn = (b->angle[mate] - a->angle[seed]) & 255;
    float xx = COS[turn], xy = -SIN[turn], yx = SIN[turn], yy = COS[turn];
    for (int k = 0; k < pairing->count; k++) {
        float u = AFFINE_VARIANCE * (a->x[pairing->ours[k]] - a->x[seed]);
        float v = AFFINE_VARIANCE * (a->y[pairing->ours[k]] - a->y[seed]);
        xx += pairing->pull_x[k] * u, xy += pairing->pull_x[k] * v;
        yx += pairing->pull_y[k] * u, yy += pairing->pull_y[k] * v;
    }
    for (int c = 0; c < skin->count; c++) {
        float u = skin->x[c] - a->x[seed], v = skin->y[c] - a->y[seed];
        out->x[c] = b->x[mate] + xx * u + xy * v, out->y[c] = b->y[mate] + yx * u + yy * v;
        out->dx[c] = xx * skin->dx[c] + xy * skin->dy[c], out->dy[c] = yx * skin->dx[c] + yy * skin->dy[c];
        out->anchored[c] = 0;
    }
    for (int k = 0; k < pairing->count; k++) {
        float x = a->x[pairing->ours[k]], y = a->y[pairing->ours[k]], reach2 = BEND_REACH2;
        float pull_x = BEND_VARIANCE * pairing->pull_x[k], pull_y = BEND_VARIANCE * pairing->pull_y[k];
        for (int c = 0; c < skin->count; c++) {
            float u = skin->x[c] - x, v = skin->y[c] - y, near = reach2 / (reach2 + u * u + v * v);
            float slope = -2 / reach2 * near * near * (u * skin->dx[c] + v * skin->dy[c]);
            out->x[c] += near * pull_x, out->y[c] += near * pull_y;
            out->dx[c] += slope * pull_x, out->dy[c] += slope * pull_y;
            float close = ANCHOR_REACH2 / (ANCHOR_REACH2 + u * u + v * v);
            out->anchored[c] += close * close;
        }
    }
    for (int c = 0; c < skin->count; c++) out->anchored[c] /= out->anchored[c] + HALF_ANCHORED;
}
