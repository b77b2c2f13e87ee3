/* A tracker's firmware: a Kalman filter that asks the exported policy when to wake its GPS.
 *
 *   rigloop train gps.toml && rigloop export gps.policy -o gps.h
 *   cc tracker.c -lm -o tracker && ./tracker [PERIOD]
 *
 * With PERIOD it wakes at that fixed period instead. The animal and the GPS are simulated. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "gps.h"

/* As in gps.toml. East and north are alike and independent, so each has a filter of two states. */
#define TRAVEL_S 0.99f
#define FADE 0.98f
#define W_POSITION 0.02f
#define W_CROSS 0.03f
#define W_SPEED 0.06f
#define FIX_VARIANCE_M2 25.0f
#define FIX_COST 5000.0
#define MISS_CHANCE 0.25
#define STEPS 1000000L

typedef struct {
    float position, speed;
    float position_variance, covariance, speed_variance;
} axis_filter;

static void predict(axis_filter *f) {
    float ahead = f->covariance + TRAVEL_S * f->speed_variance;
    f->position += TRAVEL_S * f->speed;
    f->speed *= FADE;
    f->position_variance += TRAVEL_S * (f->covariance + ahead) + W_POSITION;
    f->covariance = FADE * ahead + W_CROSS;
    f->speed_variance = FADE * FADE * f->speed_variance + W_SPEED;
}

static void update(axis_filter *f, float fix) {
    float total = f->position_variance + FIX_VARIANCE_M2;
    float surprise = (fix - f->position) / total;
    f->position += f->position_variance * surprise;
    f->speed += f->covariance * surprise;
    f->speed_variance -= f->covariance * f->covariance / total;
    f->covariance *= FIX_VARIANCE_M2 / total;
    f->position_variance *= FIX_VARIANCE_M2 / total;
}

/* All that the policy adds to the firmware. */
static int should_wake(gps_state *policy, const axis_filter *east, const axis_filter *north) {
    const float signals[GPS_N_SIGNALS] = {east->position_variance, north->position_variance,
                                          east->speed_variance, north->speed_variance};
    return gps_step(policy, signals) > 0;
}

/* The rest stands in for the world. */

typedef struct {
    double position, speed;
} axis_truth;

static double uniform(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return ((double)(state >> 11) + 0.5) / 9007199254740992.0;
}

static double normal(void) {
    double radius = sqrt(-2 * log(uniform()));
    return radius * cos(6.283185307179586 * uniform());
}

static void wander(axis_truth *truth) {
    double push = sqrt(W_SPEED) * normal(), share = W_CROSS / W_SPEED;
    truth->position += TRAVEL_S * truth->speed + share * push;
    truth->position += sqrt(W_POSITION - share * W_CROSS) * normal();
    truth->speed = FADE * truth->speed + push;
}

int main(int argc, char **argv) {
    long period = argc > 1 ? atol(argv[1]) : 0, wakes = 0;
    axis_filter filters[2] = {{0, 0, 100, 0, 1}, {0, 0, 100, 0, 1}};
    axis_truth truths[2] = {{0, 0}, {0, 0}};
    double squared_error = 0;
    gps_state policy;
    gps_reset(&policy);

    for (long step = 0; step < STEPS; step++) {
        int wake = period > 0 ? step % period == 0 : should_wake(&policy, &filters[0], &filters[1]);
        int has_fix = wake && uniform() >= MISS_CHANCE;
        wakes += wake;
        for (int axis = 0; axis < 2; axis++) {
            if (has_fix) {
                double fix = truths[axis].position + sqrt(FIX_VARIANCE_M2) * normal();
                update(&filters[axis], (float)fix);
            }
            squared_error += pow(filters[axis].position - truths[axis].position, 2);
            predict(&filters[axis]);
            wander(&truths[axis]);
        }
    }
    printf("woke every %.1f s; RMS error %.1f m; cost %.1f\n", (double)STEPS / (double)wakes,
           sqrt(squared_error / STEPS), (squared_error + FIX_COST * (double)wakes) / STEPS);
    return 0;
}
