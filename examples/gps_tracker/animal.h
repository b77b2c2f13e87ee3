/* This stands in for the world: the walking animal and the GPS of gps.toml. */
#include <math.h>
#include <stdint.h>

#define TRAVEL_S 0.99
#define FADE 0.98
#define W_POSITION 0.02
#define W_CROSS 0.03
#define W_SPEED 0.06
#define FIX_VARIANCE_M2 25.0
#define MISS_CHANCE 0.25

static double position[2], speed[2]; /* east and north */

static double uniform(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return ((double)(state >> 11) + 0.5) / 9007199254740992.0;
}

static double normal(void) {
    double radius = sqrt(-2 * log(uniform()));
    return radius * cos(6.283185307179586 * uniform());
}

/* 1 if it got a fix. */
static int read_gps(float fix[2]) {
    if (uniform() < MISS_CHANCE) return 0;
    for (int axis = 0; axis < 2; axis++) {
        fix[axis] = (float)(position[axis] + sqrt(FIX_VARIANCE_M2) * normal());
    }
    return 1;
}

static double squared_distance(double east, double north) {
    return pow(east - position[0], 2) + pow(north - position[1], 2);
}

static void wait_a_second(void) {
    for (int axis = 0; axis < 2; axis++) {
        double push = sqrt(W_SPEED) * normal(), share = W_CROSS / W_SPEED;
        position[axis] += TRAVEL_S * speed[axis] + share * push;
        position[axis] += sqrt(W_POSITION - share * W_CROSS) * normal();
        speed[axis] = FADE * speed[axis] + push;
    }
}
