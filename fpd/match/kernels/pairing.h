/* A probe and an entry in, their paired minutiae and the bending of the skin between them out.
 *
 * From a seed pair, the skin's displacement is taken as a Gaussian process. The minutia whose place is
 * most certain is paired next, and each pair makes its neighbours' places more certain.
 */
#pragma once
#include "screen.h"

/* The skin. Lengths are in pixels, and angles in 256ths of a turn. */
#define AFFINE_VARIANCE (.08f * .08f) /* of its stretch and shear as a whole */
#define BEND_VARIANCE (7.f * 7.f)     /* of its bending beyond that, */
#define BEND_REACH2 (100.f * 100.f)   /* which places this far apart half share */
#define PLACE_VARIANCE (2.f * 2.f)    /* of finding a perfect minutia again */
#define ANGLE_VARIANCE (7.f * 7.f)

/* A pair is taken if its gain is positive. The scorer judges it later, so this is generous. */
#define PAIR_GAIN 6.5f
#define LIKENESS_GAIN .06f /* for each step of likeness above the usual */
#define USUAL_LIKENESS 40
#define HOPELESS_COST 12

#define SEEDS 4
#define PASSES 2                    /* a minutia that found no partner tries again when more is known */
#define SEED_REACH2 (110.f * 110.f) /* pairs support a seed from this near, */
#define SEED_STRETCH2 (.2f * .2f)   /* if they are this close to rigid, */
#define SEED_TURN_COSINE .9f        /* and turn alike */

typedef int8_t Likeness[MAX_POINTS][MAX_POINTS]; /* [entry's minutia][probe's minutia] */

typedef struct {
    int count;
    int ours[MAX_POINTS], theirs[MAX_POINTS]; /* the probe's and the entry's minutiae; the seed is first */
    float variance[MAX_POINTS], miss2[MAX_POINTS], twist[MAX_POINTS]; /* of each pair's prediction */
    float pull_x[MAX_POINTS], pull_y[MAX_POINTS];                     /* each pair's weight in the warp */
    float x[MAX_POINTS], y[MAX_POINTS]; /* where each minutia of the probe falls on the entry */
    float gain;                         /* roughly the log of a likelihood ratio */
} Pairing;

typedef struct {
    int count, ours[2 * MAX_POINTS], theirs[2 * MAX_POINTS];
    float support[2 * MAX_POINTS];
} Seeds;

/* Each minutia's most alike partner, and how many of the other such pairs agree with its placement. */
KERNEL void find_seeds(const Minutiae *a, const Minutiae *b, Likeness likeness, Seeds *seeds) {
    int8_t best[MAX_POINTS], partner[MAX_POINTS] = {0};
    int n = 0;
    memset(best, -128, sizeof best);
    for (int j = 0; j < b->count; j++)
        for (int i = 0; i < MAX_POINTS; i++) {
            int8_t better = -(likeness[j][i] > best[i]);
            partner[i] = (j & better) | (partner[i] & ~better);
            best[i] = likeness[j][i] > best[i] ? likeness[j][i] : best[i];
        }
    for (int i = 0; i < a->count; i++) seeds->ours[n] = i, seeds->theirs[n++] = partner[i];
    for (int j = 0; j < b->count; j++) {
        int top = 0;
        for (int i = 0; i < a->count; i++) {
            int key = (likeness[j][i] + 128) << 8 | i;
            top = key > top ? key : top;
        }
        if (partner[top & 255] != j) seeds->ours[n] = top & 255, seeds->theirs[n++] = j;
    }
    float ax[2 * MAX_POINTS], ay[2 * MAX_POINTS], bx[2 * MAX_POINTS], by[2 * MAX_POINTS];
    float c[2 * MAX_POINTS], s[2 * MAX_POINTS], weight[2 * MAX_POINTS];
    for (int k = 0; k < n; k++) {
        int i = seeds->ours[k], j = seeds->theirs[k], turn = (b->angle[j] - a->angle[i]) & 255;
        ax[k] = a->x[i], ay[k] = a->y[i], bx[k] = b->x[j], by[k] = b->y[j], c[k] = COS[turn], s[k] = SIN[turn];
        seeds->support[k] = weight[k] = most(likeness[j][i] - 15, 1);
    }
    for (int other = 0; other < n; other++)
        for (int k = 0; k < n; k++) {
            float dx = ax[other] - ax[k], dy = ay[other] - ay[k], span2 = dx * dx + dy * dy;
            float ex = bx[other] - bx[k] - (c[k] * dx - s[k] * dy);
            float ey = by[other] - by[k] - (s[k] * dx + c[k] * dy);
            int agrees = (ex * ex + ey * ey < 50 + SEED_STRETCH2 * span2) & (span2 < SEED_REACH2) &
                         (c[k] * c[other] + s[k] * s[other] > SEED_TURN_COSINE);
            seeds->support[k] += agrees * weight[other];
        }
    seeds->count = n;
}

KERNEL void liken_all(const Prepared *probe, const Entry *entry, Likeness likeness) {
    for (int first = 0; first < probe->minutiae.count; first += LANES)
        for (int j = 0; j < entry->count; j++)
            liken(probe->table[first / LANES], entry->codes + j * CODE_BYTES, likeness[j] + first);
}

/* The first step of a pairing alone, as a closer look than the screen's: the support of the best seed. */
KERNEL float best_support(const Prepared *probe, const uint8_t *bytes) {
    Entry entry = open_entry(bytes);
    if (!probe->minutiae.count || !entry.count) return 0;
    Minutiae b;
    Likeness likeness = {0};
    Seeds seeds;
    unpack(&entry, &b);
    liken_all(probe, &entry, likeness);
    find_seeds(&probe->minutiae, &b, likeness, &seeds);
    float best = 0;
    for (int k = 0; k < seeds.count; k++) best = most(best, seeds.support[k]);
    return best;
}

/* Heavy-tailed, as a direction near a core is unsure. `twist` is in 256ths of a turn. */
KERNEL float twist_cost(float twist) { return 10 * twist * twist / (twist * twist + 20 * ANGLE_VARIANCE); }

KERNEL float place_noise(float quality) { return PLACE_VARIANCE * (1 + 1.5f * (1 - quality)); }

KERNEL void grow(const Minutiae *a, const Minutiae *b, Likeness likeness, int seed, int mate, Pairing *out) {
    int n = a->count, turn = (b->angle[mate] - a->angle[seed]) & 255, m = 0;
    float u[MAX_POINTS], v[MAX_POINTS], variance[MAX_POINTS], twists[MAX_POINTS], weights[MAX_POINTS];
    float factor[MAX_POINTS][MAX_POINTS], pivot[MAX_POINTS]; /* the Cholesky factor, a row for each pair */
    float taken[MAX_POINTS] = {0};
    int passes[MAX_POINTS] = {0};
    for (int i = 0; i < n; i++) {
        u[i] = a->x[i] - a->x[seed], v[i] = a->y[i] - a->y[seed];
        out->x[i] = b->x[mate] + COS[turn] * u[i] - SIN[turn] * v[i];
        out->y[i] = b->y[mate] + SIN[turn] * u[i] + COS[turn] * v[i];
        variance[i] = BEND_VARIANCE + AFFINE_VARIANCE * (u[i] * u[i] + v[i] * v[i]);
        twists[i] = 0, weights[i] = 1e-6f;
    }
    out->gain = 0;
    for (int tries = 0; tries < PASSES * n; tries++) {
        /* A key is a rank above an index, since the least of integers can be found in vectors. */
        int next = INT32_MAX, nearest = INT32_MAX;
        for (int i = 0; i < n; i++) {
            int key = passes[i] << 24 | (int)least(4 * variance[i], 65535) << 8 | i;
            next = key < next ? key : next;
        }
        int i = m ? next & 255 : seed;
        if (passes[i]++ >= PASSES) break;
        float spread = variance[i] + place_noise(a->quality[i]), expected = twists[i] / weights[i];
        float twist[MAX_POINTS], cost[MAX_POINTS], sharpness = .5f / spread;
        for (int j = 0; j < b->count; j++) {
            float dx = b->x[j] - out->x[i], dy = b->y[j] - out->y[i];
            twist[j] = ((b->angle[j] - a->angle[i] - turn + 128) & 255) - 128 - expected;
            cost[j] = (dx * dx + dy * dy) * sharpness + twist_cost(twist[j]) + taken[j];
            int key = (int)least(256 * cost[j], 1e6f) << 8 | j;
            nearest = key < nearest ? key : nearest;
        }
        int j = m ? nearest & 255 : mate;
        if (m && cost[j] > HOPELESS_COST) continue;
        float gain = PAIR_GAIN - logf(spread / PLACE_VARIANCE) - cost[j] +
                     LIKENESS_GAIN * (likeness[j][i] - USUAL_LIKENESS);
        if (m && gain <= 0) continue;

        float dx = b->x[j] - out->x[i], dy = b->y[j] - out->y[i], *row = factor[m];
        out->ours[m] = i, out->theirs[m] = j, out->gain += gain;
        out->variance[m] = spread, out->miss2[m] = dx * dx + dy * dy, out->twist[m] = twist[j];
        pivot[m] = 1 / sqrtf(spread), out->pull_x[m] = dx * pivot[m], out->pull_y[m] = dy * pivot[m];
        passes[i] = PASSES, taken[j] = 1e3f;
        for (int k = 0; k < n; k++) {
            float du = u[k] - u[i], dv = v[k] - v[i], near = BEND_REACH2 / (BEND_REACH2 + du * du + dv * dv);
            row[k] = BEND_VARIANCE * near + AFFINE_VARIANCE * (u[k] * u[i] + v[k] * v[i]);
            weights[k] += near * near * near, twists[k] += near * near * near * (twist[j] + expected);
        }
        for (int earlier = 0; earlier < m; earlier++) {
            float shared = factor[earlier][i];
            for (int k = 0; k < n; k++) row[k] -= shared * factor[earlier][k];
        }
        for (int k = 0; k < n; k++) {
            row[k] *= pivot[m];
            variance[k] = most(variance[k] - row[k] * row[k], 0);
            out->x[k] += row[k] * out->pull_x[m], out->y[k] += row[k] * out->pull_y[m];
        }
        m++;
    }
    for (int k = m - 1; k >= 0; k--) {
        for (int later = k + 1; later < m; later++) {
            out->pull_x[k] -= factor[k][out->ours[later]] * out->pull_x[later];
            out->pull_y[k] -= factor[k][out->ours[later]] * out->pull_y[later];
        }
        out->pull_x[k] *= pivot[k], out->pull_y[k] *= pivot[k];
    }
    out->count = m;
}

/* The best pairing that grows from the few best seeds. Both sides have minutiae. */
KERNEL void pair_up(const Minutiae *a, const Minutiae *b, Likeness likeness, Pairing *best) {
    Seeds seeds;
    Pairing grown;
    find_seeds(a, b, likeness, &seeds);
    for (int attempt = 0; attempt < SEEDS; attempt++) {
        int top = 0, mates[MAX_POINTS];
        for (int k = 1; k < seeds.count; k++) top = seeds.support[k] > seeds.support[top] ? k : top;
        grow(a, b, likeness, seeds.ours[top], seeds.theirs[top], &grown);
        if (!attempt || grown.gain > best->gain) *best = grown;
        /* A seed inside this pairing would mostly grow into it again. */
        memset(mates, -1, sizeof mates);
        for (int k = 0; k < grown.count; k++) mates[grown.ours[k]] = grown.theirs[k];
        for (int k = 0; k < seeds.count; k++)
            if (mates[seeds.ours[k]] == seeds.theirs[k]) seeds.support[k] *= k == top ? 0 : .5f;
    }
}
