/* A pairing in, the sums that speak for and against one finger out. scoring.py weighs them. */
#pragma once
#include "lags.h"

#define CROWD_PX 32.f

/* In the order of scoring.Evidence. */
typedef struct {
    float pairs, pair_quality, likeness, likeness2, uncertainty, miss, twist, same_kind, crowding, gain;
    float ours_missed, theirs_missed, ours_detail, theirs_detail;
    float overlap, orientation_error, orientation_clash, period_error, period_shift, strain;
    float anchored_overlap, anchored_error, anchored_clash;
    float measured, has_phases;
    RidgeEvidence ridges;
} Evidence;

/* `cover` gets the probe's clarity at each cell of the entry. */
KERNEL void weigh_texture(const Skin *skin, const Moved *moved, const Entry *entry, float *cover, Evidence *out) {
    Corners at;
    memset(cover, 0, entry->rows * entry->columns * sizeof *cover);
    for (int c = 0; c < skin->count; c++) {
        if (!find_corners(entry, moved->x[c], moved->y[c], &at)) continue;
        float clarity = 0, x = 0, y = 0, period = 0;
        for (int k = 0; k < 4; k++) {
            Cell cell = entry->cells[at.index[k]];
            float share = at.share[k] * cell_clarity(cell);
            clarity += share, period += share * cell_period(cell);
            x += share * COS[cell_orientation(cell)], y += share * SIN[cell_orientation(cell)];
            cover[at.index[k]] += at.share[k] * skin->clarity[c];
        }
        if (clarity < .05f) continue;
        float dx = moved->dx[c], dy = moved->dy[c], length2 = dx * dx + dy * dy + 1e-6f;
        float agreement = (x * (dx * dx - dy * dy) + y * 2 * dx * dy) / (length2 * sqrtf(x * x + y * y + 1e-9f));
        float weight = clarity * skin->clarity[c], error = most(1 - agreement, 0);
        float shift = period / clarity - skin->period[c];
        out->overlap += weight;
        float small = weight * error / (error + .03f), large = weight * error / (error + .4f);
        out->orientation_error += small, out->orientation_clash += large;
        out->anchored_overlap += moved->anchored[c] * weight;
        out->anchored_error += moved->anchored[c] * small, out->anchored_clash += moved->anchored[c] * large;
        out->period_error += weight * least(fabsf(shift), .2f), out->period_shift += weight * shift;
        out->strain += weight * least(fabsf(length2 - 1), 1);
    }
}

/* How close a place is to the nearest minutia: from 1 on it to 0 far from any. */
KERNEL float closeness(const float *xs, const float *ys, int count, float x, float y) {
    int nearest = 1 << 20;
    for (int k = 0; k < count; k++) {
        int gap2 = least((xs[k] - x) * (xs[k] - x) + (ys[k] - y) * (ys[k] - y), 1e6f);
        nearest = gap2 < nearest ? gap2 : nearest;
    }
    return 100.f / (100 + nearest);
}

/* The minutiae near one that point its way, itself included. Ridges that fan out make a row of them. */
KERNEL int crowd(const Minutiae *all, int one) {
    int count = 0;
    for (int k = 0; k < all->count; k++) {
        float dx = all->x[k] - all->x[one], dy = all->y[k] - all->y[one];
        count += (dx * dx + dy * dy < CROWD_PX * CROWD_PX) & (((all->angle[k] - all->angle[one] + 32) & 255) < 64);
    }
    return count;
}

KERNEL void weigh_pairs(const Minutiae *a, const Minutiae *b, Likeness likeness, const Pairing *pairing,
                        Evidence *out) {
    for (int k = 0; k < pairing->count; k++) {
        int i = pairing->ours[k], j = pairing->theirs[k];
        float alike = most(likeness[j][i], 0) / 110;
        out->pairs += 1, out->pair_quality += a->quality[i] * b->quality[j];
        out->likeness += alike, out->likeness2 += alike * alike * alike;
        out->uncertainty += logf(pairing->variance[k] / PLACE_VARIANCE);
        out->miss += sqrtf(pairing->miss2[k] / pairing->variance[k]);
        out->twist += sqrtf(twist_cost(pairing->twist[k]));
        out->same_kind += a->kind[i] == b->kind[j], out->crowding += logf(crowd(a, i) * crowd(b, j)) / 2;
    }
    out->gain = pairing->gain;
}

/* Good minutiae that have no partner, though the other print is clear there. */
KERNEL void weigh_missed(const Minutiae *a, const Minutiae *b, const Entry *entry, const float *cover,
                         const Pairing *pairing, Evidence *out) {
    char ours_paired[MAX_POINTS] = {0}, theirs_paired[MAX_POINTS] = {0};
    Corners at;
    for (int k = 0; k < pairing->count; k++) ours_paired[pairing->ours[k]] = theirs_paired[pairing->theirs[k]] = 1;
    for (int i = 0; i < a->count; i++) {
        float clarity = 0, quality = a->quality[i];
        out->ours_detail += quality;
        if (ours_paired[i] || !find_corners(entry, pairing->x[i], pairing->y[i], &at)) continue;
        for (int k = 0; k < 4; k++) clarity += at.share[k] * cell_clarity(entry->cells[at.index[k]]);
        float alone = 1 - closeness(b->x, b->y, b->count, pairing->x[i], pairing->y[i]);
        out->ours_missed += quality * quality * clarity * clarity * alone;
    }
    for (int j = 0; j < b->count; j++) {
        float clarity = 0, quality = b->quality[j];
        out->theirs_detail += quality;
        if (theirs_paired[j] || !find_corners(entry, b->x[j], b->y[j], &at)) continue;
        for (int k = 0; k < 4; k++) clarity += at.share[k] * least(cover[at.index[k]], 1);
        float alone = 1 - closeness(pairing->x, pairing->y, a->count, b->x[j], b->y[j]);
        out->theirs_missed += quality * quality * clarity * clarity * alone;
    }
}

KERNEL void examine(const Prepared *probe, const uint8_t *bytes, Pairing *pairing, Evidence *out) {
    Entry entry = open_entry(bytes);
    const Minutiae *a = &probe->minutiae;
    *out = (Evidence){.measured = probe->measured && entry.measured};
    out->has_phases = probe->measured == WITH_PHASES && entry.measured == WITH_PHASES;
    pairing->count = 0;
    if (!a->count || !entry.count) return;

    Minutiae b;
    Likeness likeness = {0};
    unpack(&entry, &b);
    liken_all(probe, &entry, likeness);
    pair_up(a, &b, likeness, pairing);

    Moved moved;
    float cover[MAX_CELLS];
    warp(probe, &b, pairing, &moved);
    weigh_pairs(a, &b, likeness, pairing, out);
    weigh_texture(&probe->skin, &moved, &entry, cover, out);
    weigh_missed(a, &b, &entry, cover, pairing, out);
    if (out->has_phases) weigh_ridges(&probe->skin, &moved, &entry, &out->ridges);
}
